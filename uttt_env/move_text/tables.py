"""Tables of moves, read by the names of their columns."""

import csv
import re
from collections.abc import Mapping, Sequence

from uttt_env.errors import NotationError
from uttt_env.move_text.words import PARTS, Line, Notation, read_words

_SYNONYMS = {
    "r": "row",
    "c": "col",
    "column": "col",
    "actions": "action",
    "moves": "move",
    "side": "player",
    "mark": "player",
}
_MOVE_COLUMNS = {"row", "col", "action", "move"}
# Programs disagree on which way x runs, and on whether boards count from 0 or from 1.
_OPEN_MEANING = re.compile(r"[xyij]|cell|square|(.*[ _])?board([ _]?(row|col|column|index))?")
_COUNTERS, _GAMES = ("move", "ply", "turn", "step"), ("game", "game_id", "episode")

Row = tuple[str, Mapping[str, str]]  # its place, and its cells by column


def column_name(heading: str) -> str:
    name = " ".join(read_words(heading)).lower().rstrip(":")
    return _SYNONYMS.get(name, name)


def is_header(line: Line, first_row: Line, notation: Notation) -> bool:
    """Whether the last line above the numbers names their columns, or is just a title."""
    delimiter = _delimiter(line.text)
    names = [column_name(cell) for cell in _cells(line.text, delimiter)]
    named = [name for name in names if name]
    if len(names) < 2:
        return False
    has_pair = {"row", "col"} <= set(names) or (
        notation == "board-cell" and {"board", "cell"} <= set(names)
    )
    if delimiter:
        fits = len(names) == len(_cells(first_row.text, delimiter))
        return has_pair or bool(_MOVE_COLUMNS & set(names)) or (fits and len(named) > 1)
    return has_pair or all(
        name in (*_MOVE_COLUMNS, *_COUNTERS, "player") or _OPEN_MEANING.fullmatch(name)
        for name in names
    )


def read_table(header: Line, lines: Sequence[Line], notation: Notation) -> list[Line]:
    """The table's rows as plain lines of a player and a move."""
    delimiter = _delimiter(header.text)
    names = [column_name(cell) for cell in _cells(header.text, delimiter)]
    if any(names.count(name) > 1 for name in {*_MOVE_COLUMNS, *PARTS[notation]}):
        raise NotationError(f"{header.place}: a column of moves is there twice")
    rows: list[Row] = []
    for place, text in lines:
        cells = _cells(text, delimiter)
        if not delimiter and len(cells) == len(names) + 1:
            cells = cells[1:]  # the index that pandas prints
        elif len(cells) == 1 and tuple(names) in PARTS.values():
            cells = text.strip().split(maxsplit=1)  # plain pairs under a header
        if len(cells) < len(names) or any(cell.strip() for cell in cells[len(names) :]):
            raise NotationError(f"{place}: {len(cells)} cells under {len(names)} columns")
        rows.append((place, dict(zip(names, cells, strict=False))))
    return read_rows(header.place, rows, notation)


def read_rows(place: str, rows: Sequence[Row], notation: Notation) -> list[Line]:
    names = list(rows[0][1])
    wanted = _move_columns(place, names, notation)
    _check_is_one_game([name for name in names if name not in wanted], rows)
    lines = []
    for row_place, cells in rows:
        for name in wanted:
            if not read_words(cells.get(name, "")):
                raise NotationError(f"{row_place}: its {name} is missing")
        player = cells.get("player", "").strip().upper()
        words = [player] * (player in ("X", "O")) + [cells[name] for name in wanted]
        lines.append(Line(row_place, " ".join(words)))
    return lines


def _move_columns(place: str, names: list[str], notation: Notation) -> list[str]:
    has_pair, has_action = {"row", "col"} <= set(names), "action" in names
    has_board_and_cell = {"board", "cell"} <= set(names)
    is_open = any(map(_OPEN_MEANING.fullmatch, names))
    wanted = PARTS[notation]
    if set(wanted) <= set(names) and not ("row" in wanted and is_open):
        return list(wanted)
    if has_action:
        raise NotationError(
            f"{place}: it has a column of actions; pass --notation actions or board-major"
        )
    if has_pair and not is_open:
        raise NotationError(f"{place}: it has rows and columns; pass --notation codingame or typed")
    if "move" in names and not (is_open or {"row", "col"} & set(names)):
        return ["move"]
    advice = "name them row and col, or action"
    if has_board_and_cell:
        advice = "if both count from 0, pass --notation board-cell"
    raise NotationError(
        f"{place}: the columns {', '.join(filter(None, names))[:100]} leave open which cell is "
        f"meant; {advice}"
    )


def _check_is_one_game(other_columns: list[str], rows: Sequence[Row]) -> None:
    for name in other_columns:
        values = [cells.get(name, "").strip() for _, cells in rows]
        if name in _GAMES and len(set(values)) > 1:
            raise NotationError(f"the column {name} names several games; keep one in a file")
        if name in _COUNTERS and all(re.fullmatch("[0-9]{1,9}", value) for value in values):
            for (place, _), before, value in zip(rows[1:], values, values[1:], strict=False):
                if int(value) < int(before):
                    raise NotationError(f"{place}: {name} {value} comes after {name} {before}")


def _delimiter(text: str) -> str | None:
    return next((mark for mark in "\t;|," if mark in text), None)


def _cells(text: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return text.split()
    try:
        return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise NotationError(f"a row of the table cannot be read: {error}") from error
