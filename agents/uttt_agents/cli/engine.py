"""`uttt engine`."""

import secrets
import sys
from typing import Annotated

from typer import Option

from uttt_agents.cli import options
from uttt_agents.cli.output import output_aside
from uttt_agents.codingame.serve import serve
from uttt_env.players.make_agent import make_agent
from uttt_env.rules import get_rules


def engine(
    agent: options.AgentName,
    rules: Annotated[
        str, Option(metavar="NAME", help="standard, super or codingame.")
    ] = "codingame",
    seed: Annotated[
        int | None, Option(show_default="a new one", help="Fixes the agent's randomness.")
    ] = None,
) -> None:
    """Play one game as a CodinGame bot, on standard input and output."""
    seed = secrets.randbits(32) if seed is None else seed
    lines = (line.decode(errors="replace") for line in sys.stdin.buffer)
    with output_aside():
        answers = serve(make_agent(agent), get_rules(rules), lines, seed)
    while True:
        with output_aside():
            answer = next(answers, None)
        if answer is None:
            return
        print(answer, flush=True)
