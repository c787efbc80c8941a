"""`uttt export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import uttt_agents
from uttt_agents.cli import options
from uttt_agents.cli.output import output_aside, show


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
