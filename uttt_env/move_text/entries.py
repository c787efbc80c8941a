"""From a text to its entries: the pairs or the actions, with the players that it names."""

import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from uttt_env.errors import NotationError
from uttt_env.move_text import tables
from uttt_env.move_text.words import (
    PARTS,
    Line,
    Notation,
    clean,
    could_be_a_move,
    counts_up,
    read_numbers,
    read_words,
)
from uttt_env.support import files

_PYTHON_WRAPPING = re.compile(
    r"\b(?:(?:np|numpy|torch)\.)?(?:u?int\d+|float\d+|array|tensor)(?=\()"
    r"|\b(?:dtype|device)=[\w.':]+|\bshape=\([\d, ]*\)"
)
# "1.", "1)", "Move 1:", or "(1)" at the start of a line.
_LABEL = re.compile(
    r"(?:^|(?<=[\s,;]))(?:(?:move|turn|ply)\s*)?(\d+)[.):](?=\s|$)|^\s*[(\[](\d+)[)\]](?=\s+[\dXO])",
    re.I,
)
_COMMENT_LINE = re.compile(r"^[ \t]*#.*", re.M)
_BULLET = re.compile(r"^\s*[-*\u2022]\s+")
_PLAYER = re.compile(r"([XO]):?", re.I)


class Entry(NamedTuple):
    place: str
    numbers: tuple[int, ...]  # a pair, or one action
    player: str | None


def read_entries(text: str, notation: Notation) -> tuple[list[Entry], list[str]]:
    """The entries, and notes on the lines that were skipped."""
    notes = list[str]()
    as_json = _COMMENT_LINE.sub("", text.removeprefix("\ufeff"))
    if re.match(r'[\s\[]*\{\s*("|\}|$)', as_json):
        lines = _json_lines(as_json, notation, notes)
    else:
        lines = _text_lines(text, notation, notes)
    numbers, size = list(_numbers(lines, notation)), len(PARTS[notation])
    if not numbers:
        raise NotationError("there are no moves in it")
    if len(numbers) % size:
        raise NotationError(
            f"{numbers[-1].place}: an odd count of numbers ({len(numbers)}); "
            f"moves are pairs `{' '.join(PARTS[notation])}`"
        )
    groups = (numbers[at : at + size] for at in range(0, len(numbers), size))
    return [g[0]._replace(numbers=sum((n.numbers for n in g), ())) for g in groups], notes


def _json_lines(text: str, notation: Notation, notes: list[str]) -> list[Line]:
    """The moves of a JSON list, or of the list under "moves" or "actions"."""
    moves: Any = files.parse_json(text)
    if isinstance(moves, dict):
        notes += [
            f'"{key}" skipped: --{key} sets that' for key in ("rules", "first") if key in moves
        ]
        moves = moves.get("moves", moves.get("actions"))
    if not isinstance(moves, list):
        raise NotationError('the JSON is no saved game, and has no list of "moves"')
    places = [f'"moves"[{index}]' for index in range(len(moves))]
    if moves and all(isinstance(move, dict) for move in moves):
        cells = [{tables.column_name(key): str(move[key]) for key in move} for move in moves]
        return tables.read_rows('"moves"', list(zip(places, cells, strict=True)), notation)
    return [Line(place, str(move)) for place, move in zip(places, moves, strict=True)]


def _text_lines(text: str, notation: Notation, notes: list[str]) -> list[Line]:
    numbered = enumerate(re.split("\r\n|\r|\n", text), 1)
    lines = [Line(f"line {n}", _PYTHON_WRAPPING.sub("", clean(each))) for n, each in numbered]
    lines = [line for line in lines if read_words(line.text)]
    titles = list(itertools.takewhile(lambda line: _is_title(line.text, notation), lines))
    lines = lines[len(titles) :]
    headers = [title for title in titles if any(map(str.isalpha, title.text))]
    if headers and lines and tables.is_header(headers[-1], lines[0], notation):
        titles = titles[: titles.index(headers[-1])]
        lines = tables.read_table(headers[-1], lines, notation)
    else:
        lines = _without_labels(lines)
        _refuse_unnamed_index(lines, notation)
    notes += [f"{title.place} skipped: it is a title" for title in titles]
    return lines


def _is_title(line: str, notation: Notation) -> bool:
    """Whether a line is prose and could not hold moves as well, which would be ambiguous."""
    words = read_words(line)
    is_move = [could_be_a_move(word, notation) for word in words]
    cells = [read_words(cell) for cell in re.split("[,;\t|]", line)]
    starts_with_a_move = is_move[0] or (
        len(words) > 1 and _PLAYER.fullmatch(words[0]) and is_move[1]
    )
    ends_with_a_labelled_move = _LABEL.match(line.strip()) and is_move[-1]
    has_a_pair = any(one and following for one, following in itertools.pairwise(is_move))
    has_a_cell_with_a_move = any(len(c) == 1 and could_be_a_move(c[0], notation) for c in cells)
    if starts_with_a_move or ends_with_a_labelled_move or has_a_pair or has_a_cell_with_a_move:
        return False
    characters = "".join(words)
    is_underline = not any(map(str.isdigit, characters))
    return is_underline or any(map(str.isalpha, characters))


def _without_labels(lines: list[Line]) -> list[Line]:
    """The lines of a numbered or bulleted list, without its numbers or bullets."""
    labels: list[tuple[str, str]] = []
    stripped, depth = [], 0
    for place, text in lines:
        text, kept, end = _BULLET.sub("", text), "", 0
        for label in _LABEL.finditer(text):
            # Within brackets, "2)" closes a pair and "40." is how NumPy prints 40.
            kept += text[end : label.start()]
            depth += _brackets_opened(text[end : label.start()])
            end = label.start()
            if depth <= 0:
                labels.append((place, label[1] or label[2]))
                end = label.end()
        depth += _brackets_opened(text[end:])
        stripped.append(Line(place, kept + text[end:]))
    if not any(read_words(line.text) for line in stripped):
        return lines  # every number ends in a point, so none is a label
    numbers = [number for _, number in labels]
    if set(numbers) != {"1"}:  # as Markdown allows
        for count, (place, number) in enumerate(labels[:1000], 1):
            if not counts_up(numbers[:count]):
                raise NotationError(f"{place}: the list's numbering jumps to {number[:20]}")
    return stripped


def _brackets_opened(text: str) -> int:
    return sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))


def _refuse_unnamed_index(lines: list[Line], notation: Notation) -> None:
    rows = [[w for w in read_words(line.text) if not _PLAYER.fullmatch(w)] for line in lines]
    too_long_by_one = {3, 5} if notation == "typed" else {len(PARTS[notation]) + 1}
    fits = len(rows) > 1 and {len(row) for row in rows} <= too_long_by_one
    if fits and counts_up([row[0] for row in rows]):
        raise NotationError(
            f"{lines[0].place}: the first column counts up, so it may number the moves or hold "
            f"some; add a header such as move,{','.join(PARTS[notation])}, "
            "or write them on one line"
        )


def _numbers(lines: list[Line], notation: Notation) -> Iterator[Entry]:
    """An entry for each single number."""
    player = None
    for index, (place, text) in enumerate(lines):
        words = read_words(text)
        if index == 0 and notation == "codingame" and words[:2] == ["-1", "-1"]:
            words = words[2:]  # how the protocol tells a bot that it starts
        for word in words:
            if (named := _PLAYER.fullmatch(word)) and not _PLAYER.fullmatch(words[-1]):
                player = named[1].upper()
                continue
            try:
                numbers = read_numbers(word, notation)
            except NotationError as error:
                advice = "" if word.isdigit() or word[0] == "#" else "; put # before a remark"
                raise NotationError(f"{place}: {error}{advice}") from error
            for number in numbers:
                yield Entry(place, (number,), player)
                player = None
