"""`python -m uttt_agents` is the `uttt` command."""

from uttt_agents.cli import main

main()
