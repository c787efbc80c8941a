"""A run's history, which its checkpoint keeps and `progress.csv` shows, and its columns."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from uttt_agents.storage.run_files import HISTORY
from uttt_env.errors import FileError
from uttt_env.support import files

Row = dict[str, float]  # one periodic evaluation, by the columns of progress.csv
SCORE_PREFIX, EXAM = "score vs ", "exam"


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
    """`progress.csv`, exactly as a run writes it."""
    with files.reading(folder / HISTORY):
        text = files.read_text(folder / HISTORY, limit=100 * files.LARGEST_FILE)
        table = csv.DictReader(io.StringIO(text))
        try:
            rows = [_numbers(row) for row in table]
        except (csv.Error, TypeError, ValueError) as error:
            raise FileError(f"line {table.line_num} is not as the run wrote it: {error}") from error
        if "minutes" not in (table.fieldnames or ()):
            raise FileError("it has no column named minutes")
        if not all(math.isfinite(value) for row in rows for value in row.values()):
            raise FileError("it holds a number that is not finite")
    return sorted(rows, key=lambda row: row["minutes"])


def _numbers(cells: dict[str, str]) -> Row:
    """A run leaves a cell empty if a later release no longer measures its column."""
    return {name: float(cell) for name, cell in cells.items() if cell != "" or name == "minutes"}


def curve_columns(curve: str, value: float, interval: tuple[float, float]) -> dict[str, float]:
    low, high = interval_columns(curve)
    return {curve: round(value, 5), low: round(interval[0], 5), high: round(interval[1], 5)}


def interval_columns(curve: str) -> tuple[str, str]:
    return f"low of {curve}", f"high of {curve}"


def is_curve(column: str) -> bool:
    return column == EXAM or column.startswith(SCORE_PREFIX)


def is_loss(column: str) -> bool:
    return column.startswith("train/") and column.endswith("loss")


def curve_label(curve: str) -> str:
    return "exam: share of best moves" if curve == EXAM else curve


def headline(row: Mapping[str, Any]) -> dict[str, str]:
    """A row of the history as text, without the intervals and the losses."""
    bounds = {bound for column in row for bound in interval_columns(column)}
    return {
        column: f"{value:,}" if isinstance(value, int) else f"{value:.3f}"
        for column, value in row.items()
        if column not in bounds and not is_loss(column)
    }
