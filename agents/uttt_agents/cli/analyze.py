"""`uttt analyze`."""

import os
import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import uttt_agents
from uttt_agents.cli import options
from uttt_agents.cli.game_files import open_game
from uttt_agents.cli.output import show, working
from uttt_agents.reporting.reports import Report
from uttt_agents.storage.settings import given
from uttt_env.errors import OptionError
from uttt_env.game import Game
from uttt_env.move_text.words import clean
from uttt_env.position import LENGTH
from uttt_env.support import files


def analyze(
    target: Annotated[
        str,
        Argument(
            metavar="POSITION|FILE|FOLDER",
            help="93 digits, a saved game, a text file of moves, or a folder of recorded games.",
        ),
    ],
    rules: options.RulesName = None,
    notation: options.Notation = "typed",
    first: options.First = "X",
    seconds: Annotated[
        float | None,
        Option(show_default="1; 5 for a game; 0.3 a game in a folder", help="The time budget."),
    ] = None,
    agent: Annotated[
        str | None, Option(metavar="NAME", help="Show its probabilities and value as well.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the mistakes of a game or a folder of games, or value a position."""
    budget, target = given(seconds=seconds), os.path.expanduser(target)
    result: Report
    with working("analysing") as show_progress:
        if os.path.isdir(target):
            if agent or rules:
                raise OptionError("--agent and --rules apply to one game or position, not a folder")
            result = uttt_agents.summarize(target, on_progress=show_progress, **budget)
        elif position := _position_in(target):
            game = Game.from_position(position, "standard" if rules is None else rules)
            result = uttt_agents.analyze(game, agent=agent, **budget)
        else:
            record, _ = open_game(Path(target), notation, rules, first)
            result = uttt_agents.review(record, agent=agent, **budget)
    show(result, as_json)


def _position_in(target: str) -> str | None:
    """The position that `target` is, or that its file holds alone."""
    if not os.path.exists(target):
        return target if re.match(r"\s*([0-9\s]+$|[0-9]{20})", target) else None
    if not os.path.isfile(target):
        return None
    with files.reading(Path(target)):
        text = "".join(map(clean, files.read_text(Path(target)).split("\n"))).strip()
    return text if re.fullmatch(f"[0-9]{{{LENGTH}}}", text) else None
