"""The words of a line, and the numbers in a word."""

import re
import unicodedata
from typing import Literal, NamedTuple, get_args

from uttt_env.errors import NotationError

Notation = Literal["typed", "codingame", "actions", "board-cell", "board-major"]
NOTATIONS: tuple[Notation, ...] = get_args(Notation)
# What the numbers of a move are, as the columns of a table name them.
PARTS: dict[Notation, tuple[str, ...]] = {
    "typed": ("row", "col"),
    "codingame": ("row", "col"),
    "actions": ("action",),
    "board-cell": ("board", "cell"),
    "board-major": ("action",),
}

# A hyphen separates only between digits: before one it is a minus sign.
_SEPARATORS = re.compile(r"""(?:[\s,;|()\[\]{}`"'\u2018\u2019\u201c\u201d]|(?<=\d)-(?=\d))+""")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200c\u200d\u2060\x1a"))
# What a spreadsheet writes for a missing value looks like a comment, and must not pass for one.
_COMMENT = re.compile(r"#(?!N/A|(?:REF|VALUE|NUM|NULL|DIV/0|SPILL|ERROR)!|NAME\?).*")
_DECIMAL = re.compile(r"[0-9]+(\.[0-9]*)?([eE]\+[0-9]+)?")  # as NumPy and spreadsheets save


class Line(NamedTuple):
    place: str  # for messages: "line 3"
    text: str


def clean(line: str) -> str:
    """A line without its comment, and with look-alike and invisible characters mended."""
    return _COMMENT.sub("", unicodedata.normalize("NFKC", line).translate(_INVISIBLE))


def read_words(line: str) -> list[str]:
    """The words of a line, without its comment, brackets and separators."""
    return [word for word in _SEPARATORS.split(clean(line)) if word]


def read_numbers(word: str, notation: Notation) -> list[int]:
    """The numbers in a word. Coordinates are single digits, so `22` is `2 2`."""
    is_pair = len(PARTS[notation]) == 2
    allowed = range(1, 4) if notation == "typed" else range(9 if is_pair else 81)
    numbers: list[float] = []
    if word.isascii() and word.isdigit() and is_pair:
        numbers = [int(digit) for digit in word]
    elif _DECIMAL.fullmatch(word):
        numbers = [float(word)]
    if numbers and all(number in allowed for number in numbers):
        return [int(number) for number in numbers]
    shown = word if len(word) <= 20 else f"{word[:20]}..."
    raise NotationError(
        f"{shown!r} is not a move in {notation} notation, "
        f"whose numbers go from {allowed[0]} to {allowed[-1]}"
    )


def could_be_a_move(word: str, notation: Notation) -> bool:
    try:
        return len(read_numbers(word, notation)) <= 2
    except NotationError:
        return False


def counts_up(labels: list[str]) -> bool:
    """Whether these are the numbers from 0 or from 1, in order."""
    return any(labels == [str(n) for n in range(first, first + len(labels))] for first in (0, 1))
