"""The `uttt` command. Commands import torch, Textual and Ray only when they run."""

from uttt_agents.cli.app import main

__all__ = ["main"]
