"""`uttt export` and `uttt engine`."""

import secrets
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import uttt_agents
from uttt_agents.cli import options
from uttt_agents.cli.output import output_aside, show
from uttt_agents.codingame.bot import serve
from uttt_env.players.make_agent import make_agent
from uttt_env.rules import get_rules


def export(
    agent: Annotated[
        str,
        Argument(
            metavar="AGENT",
            help="A run, an SB3 model, or a torch module as FILE.py:NAME[:WEIGHTS].",
        ),
    ],
    file: Annotated[Path, Argument(metavar="FILE", help="FILE.onnx, or FILE.pt for a state_dict.")],
    rules: Annotated[
        str | None, Option(metavar="NAME", show_default="the model's", help="Those that it is for.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Write a network as ONNX, which plays without torch or its code, or as weights."""
    with output_aside():
        result = uttt_agents.export(agent, file, rules, overwrite)
    show(result, as_json)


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
