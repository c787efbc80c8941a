"""The terminal frame: a header over the board. Colour only repeats what the header says."""

import itertools
import os
import re
import sys
from collections.abc import Mapping

from uttt_env.drawing.board import draw_board
from uttt_env.engine.state import BOARD_OF, CELL_OF
from uttt_env.game import Game
from uttt_env.rules import Result
from uttt_env.support.printing import printable

if sys.platform == "win32":
    import colorama

    colorama.just_fix_windows_console()  # the classic console ignores ANSI codes unless asked

Score = Mapping[Result, int]

_MARK_STYLES = {"X": "1;31", "O": "1;36", "D": "1"}  # bold red, bold cyan, bold
_PLAYABLE, _RESTING, _LAST_MOVE = "1;33", "2", "7"  # bold yellow, dim, reversed


def wants_colour() -> bool:
    """See no-color.org."""
    return not os.environ.get("NO_COLOR")


def draw_frame(game: Game, score: Score, colour: bool = False) -> str:
    board = colour_board(game, game.playable_boards()) if colour else str(game)
    return (
        f"{describe_score(score)}\n{describe_turn(game)}\n{describe_last_move(game)}\n\n{board}\n"
    )


def colour_board(game: Game, lit_boards: list[int]) -> str:
    def paint(text: str, board: int, action: int | None) -> str:
        if action is None:
            return _styled(text, _PLAYABLE if board in lit_boards else _RESTING)
        if text == " ":
            return text
        style = _MARK_STYLES[text]
        return _styled(text, f"{style};{_LAST_MOVE}" if action == game.last_move else style)

    return draw_board(game.state, paint)


def describe_score(score: Score) -> str:
    x_wins, o_wins, draws = score.get("X", 0), score.get("O", 0), score.get("draw", 0)
    return f"X wins: {x_wins}   O wins: {o_wins}   Draws: {draws}"


def describe_turn(game: Game) -> str:
    if game.forfeit_reason is not None:
        return f"{game.result} wins: {game.to_move} forfeits ({printable(game.forfeit_reason)})"
    if game.result:
        return "The game is a draw" if game.result == "draw" else f"{game.result} wins the game"
    board = "any open board" if game.forced_board is None else f"board {game.forced_board + 1}"
    return f"{game.to_move} to move in {board}"


def describe_last_move(game: Game) -> str:
    return f"Last move: {'none' if game.last_move is None else describe_move(game.last_move)}"


def describe_move(action: int) -> str:
    """As people count: boards from 1 to 9, and the cell's row and column from 1 to 3."""
    row, column = divmod(int(CELL_OF[action]), 3)
    return f"board {BOARD_OF[action] + 1}, cell {row + 1} {column + 1} (action {action})"


def _styled(text: str, style: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m"


def side_by_side(left: str, right: str, width: int) -> str:
    """Two blocks of lines, with `right` starting in column `width`. Colour takes no room."""
    pairs = itertools.zip_longest(left.split("\n"), right.split("\n"), fillvalue="")
    return "\n".join(
        own + " " * max(width - len(without_colour(own)), 1) + beside if beside else own
        for own, beside in pairs
    )


def without_colour(text: str) -> str:
    return re.sub(r"\x1b\[[0-9;]*m", "", text)
