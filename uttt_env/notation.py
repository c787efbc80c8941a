"""Moves as text: typed pairs, CodinGame coordinates and plain actions."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

from uttt_env import checks
from uttt_env.engine.state import ACTION_AT
from uttt_env.errors import IllegalMoveError, NotationError
from uttt_env.game import Game

Notation = Literal["typed", "codingame", "actions"]
NOTATIONS: tuple[Notation, ...] = get_args(Notation)

_RANGES = {"typed": range(1, 4), "codingame": range(9), "actions": range(81)}
# A hyphen separates only between digits: before one it is a minus sign.
_SEPARATORS = re.compile(r"""(?:[\s,;|()\[\]{}`"'\u2018\u2019\u201c\u201d]|(?<=\d)-(?=\d))+""")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200c\u200d\u2060\x1a"))


class TypedEntry:
    """Turns `row col` pairs into moves. On a free move the first pair picks the board."""

    def __init__(self) -> None:
        self.picked_board: int | None = None

    def board_in_play(self, game: Game) -> int | None:
        return self.picked_board if game.forced_board is None else game.forced_board

    def enter(self, game: Game, row: int, column: int) -> int | None:
        """The action that this pair completes, if any. A refused pair only raises."""
        index = 3 * checks.integer("row", row, 1, 3) + checks.integer("column", column, 1, 3) - 4
        board = self.board_in_play(game)
        if board is None:
            if index not in game.playable_boards():
                raise IllegalMoveError(f"board {index + 1} ({row} {column}) is closed")
            self.picked_board = index
            return None
        action = int(ACTION_AT[board, index])
        if action not in game.legal_moves():
            raise IllegalMoveError(f"cell {row} {column} of board {board + 1} is taken")
        self.picked_board = None
        return action


def read_words(line: str) -> list[str]:
    """The words of a line, without its comment, brackets and separators."""
    text = unicodedata.normalize("NFKC", line).translate(_INVISIBLE).partition("#")[0]
    return [word for word in _SEPARATORS.split(text) if word]


def read_numbers(word: str, notation: Notation) -> list[int]:
    """The numbers in a word. Coordinates are single digits, so `22` is `2 2`."""
    allowed = _RANGES[notation]
    numbers: list[float] = []
    if word.isascii() and word.isdigit() and notation != "actions":
        numbers = [int(digit) for digit in word]
    elif re.fullmatch(r"[0-9]+(\.[0-9]+)?([eE]\+[0-9]+)?", word):  # as NumPy and spreadsheets save
        numbers = [float(word)]
    if numbers and all(number in allowed for number in numbers):
        return [int(number) for number in numbers]
    shown = word if len(word) <= 20 else f"{word[:20]}..."
    raise NotationError(
        f"{shown!r} is not a move in {notation} notation, "
        f"whose numbers go from {allowed[0]} to {allowed[-1]}"
    )


class _Entry(NamedTuple):
    line: int
    numbers: tuple[int, ...]  # a pair, or one action


def read_moves(text: str, game: Game, notation: str = "typed") -> tuple[Game, list[str]]:
    """A copy of `game` after the moves in `text`, and notes on what was skipped."""
    notation = checks.choice("notation", notation, NOTATIONS)
    game, typed, notes = game.copy(), TypedEntry(), list[str]()
    entries = _entries(list(_numbers(text, notation, notes)), 1 if notation == "actions" else 2)
    for count, (line, numbers) in enumerate(entries, 1):
        place = f"line {line}, entry {count} ({' '.join(map(str, numbers))})"
        if game.result:
            raise NotationError(f"{place}: the game had already ended")
        try:
            if notation != "typed":
                game.play(numbers[0] if notation == "actions" else 9 * numbers[0] + numbers[1])
            elif (action := typed.enter(game, *numbers)) is not None:
                game.play(action)
        except IllegalMoveError as error:
            if notation != "typed":
                raise NotationError(f"{place}: {error}") from error
            notes.append(f"{place} skipped: {error}")
    if typed.picked_board is not None:
        raise NotationError(f"line {entries[-1].line}: the last move has a board but no cell")
    return game, notes


def _entries(numbers: list[tuple[int, int]], size: int) -> list[_Entry]:
    if not numbers:
        raise NotationError("there are no moves in it")
    lines, values = zip(*numbers, strict=True)
    if len(values) % size:
        raise NotationError(
            f"line {lines[-1]}: an odd count of numbers ({len(values)}); moves are pairs `row col`"
        )
    return [_Entry(lines[at], values[at : at + size]) for at in range(0, len(values), size)]


def _numbers(text: str, notation: Notation, notes: list[str]) -> Iterator[tuple[int, int]]:
    """Each number with its line. Titles above the first move are skipped."""
    begun = False
    for line, content in enumerate(re.split("\r\n|\r|\n", text), 1):
        words = read_words(content)
        if not begun and notation == "codingame" and words[:2] == ["-1", "-1"]:
            words = words[2:]  # how the protocol tells a bot that it starts
        elif not begun and _is_title(content, notation):
            notes.append(f"line {line} skipped: it is a title")
            continue
        for word in words:
            try:
                numbers = read_numbers(word, notation)
            except NotationError as error:
                advice = "" if word.isdigit() else "; put # before a remark"
                raise NotationError(f"line {line}: {error}{advice}") from error
            begun = True
            yield from ((line, number) for number in numbers)


def _is_title(line: str, notation: Notation) -> bool:
    """Whether a line is prose and could not hold moves as well, which would be ambiguous."""
    words = read_words(line)
    moves = [_could_be_moves(word, notation) for word in words]
    cells = [read_words(cell) for cell in re.split("[,;\t]", line.partition("#")[0])]
    in_a_cell = any(len(cell) == 1 and _could_be_moves(cell[0], notation) for cell in cells)
    two_in_a_row = any(map(min, moves, moves[1:]))
    text = "".join(words)
    wordy = any(map(str.isalpha, text)) or not any(map(str.isdigit, text))  # or an underline
    return bool(words) and wordy and not (moves[0] or two_in_a_row or in_a_cell)


def _could_be_moves(word: str, notation: Notation) -> bool:
    try:
        return len(read_numbers(word, notation)) <= 2
    except NotationError:
        return False
