"""`uttt analyze`."""

import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from uttt_agents.cli import options
from uttt_agents.cli.game_files import open_game
from uttt_agents.cli.output import print_json
from uttt_agents.evaluation.analysis import Analysis, Analyst, Mistake, Verdict
from uttt_env import files
from uttt_env.board import draw_board
from uttt_env.checks import printable
from uttt_env.game import Game
from uttt_env.position import LENGTH
from uttt_env.render.text import describe_move, describe_turn

_OUTCOMES = {1: "win", 0: "draw", -1: "loss"}


def analyze(
    target: Annotated[
        str,
        Argument(metavar="POSITION|FILE", help="93 digits, a saved game or a text file of moves."),
    ],
    rules: options.RulesName = None,
    notation: options.Notation = "typed",
    first: options.First = "X",
    seconds: Annotated[
        float | None, Option(show_default="1, or 5 for a game", help="The time budget.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Value each move of a position, or find the mistakes of a game."""
    mistakes = None
    if position := _position_in(target):
        game = Game.from_position(position, "standard" if rules is None else rules)
        analysis = Analyst(game.rules).analyze(game, 1 if seconds is None else seconds)
    else:
        record, _ = open_game(Path(target), notation, rules, first)
        game = record.game
        analysis, mistakes = Analyst(game.rules).review(game, 5 if seconds is None else seconds)
    if as_json:
        moves = [{"move": move, **verdict._asdict()} for move, verdict in analysis.moves.items()]
        fields = asdict(analysis) | {"moves": moves, "position": game.position()}
        print_json(
            fields if mistakes is None else fields | {"mistakes": list(map(asdict, mistakes))}
        )
        return
    _print_position(game, analysis)
    if mistakes is not None:
        print("", *map(_describe_mistake, mistakes), sep="\n", end="\n" if mistakes else "")
        found = f"{len(mistakes)} mistake(s) found in {len(game.moves)} moves."
        print(printable(f"{found}   X: {record.players['X']}   O: {record.players['O']}"))


def _position_in(target: str) -> str | None:
    """The position that `target` is, or that its file holds alone."""
    if not os.path.exists(target):
        return target if re.match(r"\s*([0-9\s]+$|[0-9]{20})", target) else None
    if not os.path.isfile(target):
        return None
    with files.reading(Path(target)):
        text = files.read_text(Path(target)).strip()
    return text if re.fullmatch(f"[0-9]{{{LENGTH}}}", text) else None


def _print_position(game: Game, analysis: Analysis) -> None:
    labels = {move: _label(verdict) for move, verdict in analysis.moves.items()}
    print(describe_turn(game), "", draw_board(game.state, labels=labels), sep="\n")
    if analysis.move is not None:
        verdict = (
            f"a proven {_OUTCOMES[round(analysis.value)]}" if analysis.proven else "not proven"
        )
        print(f"\nValues are for {game.to_move}, from -99 to +99; W, = and L are proven.")
        print(f"Best move: {describe_move(analysis.move)}")
        print(f"Value: {analysis.value:+.2f}, {verdict}")
        print("Best line (actions):", *analysis.line)


def _label(verdict: Verdict) -> str:
    if verdict.proven:
        return {1: " W ", 0: " = ", -1: " L "}[round(verdict.value)]
    return f"{round(99 * verdict.value):+3}"


def _describe_mistake(mistake: Mistake) -> str:
    if mistake.proven:
        had, got = _OUTCOMES[round(mistake.before)], _OUTCOMES[round(mistake.after)]
        cost = f"threw away a {had} for a {got}"
    else:
        cost = f"looks bad ({mistake.before:+.2f} to {mistake.after:+.2f}, not proven)"
    return (
        f"Move {mistake.number}, {mistake.player}: {describe_move(mistake.move)} {cost}\n"
        f"  better: {describe_move(mistake.better)}"
    )
