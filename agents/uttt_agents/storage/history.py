"""`progress.csv`: a run's history as a table, which a spreadsheet may have saved again."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from uttt_agents.reporting import curves
from uttt_agents.storage.run_files import HISTORY
from uttt_env.errors import FileError
from uttt_env.support import files

Row = dict[str, float]  # one periodic evaluation, by the columns of progress.csv

_TIME = "minutes"
_COUNTERS = "steps", "generation", "examples"
_GROUPED = re.compile(r"\d{1,3}(\D\d{3})+")  # in a counter, "8.192" cannot be a fraction


def checked_history(document: dict[str, Any], counter: str) -> list[Row]:
    """The "history" of a checkpoint: rows of numbers, each with "minutes" and `counter`."""
    history = files.field(document, "history", list)
    for row in history:
        whole = isinstance(row, dict) and {"minutes", counter} <= row.keys()
        if not (whole and all(isinstance(value, int | float) for value in row.values())):
            raise FileError('"history" is damaged')
    return history


def write_progress(folder: Path, rows: Sequence[Row]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows(rows)
    files.write_text(folder / HISTORY, text.getvalue())


def read_progress(folder: Path) -> list[Row]:
    """The rows that have a time, in its order, without columns that a run does not write."""
    with files.reading(folder / HISTORY):
        lines = files.read_text(folder / HISTORY, limit=100 * files.LARGEST_FILE).split("\n")
        try:
            return sorted(_rows(lines), key=lambda row: row[_TIME])
        except csv.Error as error:
            raise FileError(f"it is not the table that the run wrote: {error}") from error


def _rows(lines: list[str]) -> Iterator[Row]:
    start, delimiter = _find_header(lines)
    names = _cells(lines[start], delimiter)
    if _TIME not in names:  # otherwise, capitals belong to an opponent's name
        names = [name.lower() for name in names]
    bounds = {bound for name in names for bound in curves.interval_columns(name)}
    known = {_TIME, "loss", *_COUNTERS, *bounds, *filter(curves.is_curve, names)}
    for number, line in enumerate(lines[start + 1 :], start + 2):
        cells = _cells(line, delimiter)
        if any(cells[len(names) :]):
            raise FileError(f"line {number}: it has more cells than there are columns")
        filled = {name: cell for name, cell in zip(names, cells, strict=False) if cell}
        if _TIME in filled:
            yield {name: _number(filled[name], name, number) for name in filled if name in known}
        elif counters := [name for name in _COUNTERS if filled.get(name, "")[:1].isdigit()]:
            raise FileError(f"line {number}: it has {counters[0]} but no {_TIME}")


def _find_header(lines: list[str]) -> tuple[int, str]:
    for index, line in enumerate(lines):
        for delimiter in ",;\t":
            if _TIME in _cells(line.lower(), delimiter):
                return index, delimiter
    raise FileError(f"it has no column named {_TIME}")


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _number(cell: str, column: str, line: int) -> float:
    is_grouped = column in _COUNTERS and _GROUPED.fullmatch(cell)
    digits = re.sub(r"\D", "", cell) if is_grouped else cell.replace(",", ".").removesuffix("%")
    try:
        value = float(digits)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise FileError(f"line {line}: its {column} is {cell[:40]!r}, which is no number")
    return value / 100 if cell.endswith("%") else value
