"""A training run's files besides its checkpoint: their names, the history, and the snapshots."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

from uttt_env.errors import FileError
from uttt_env.support import files

SETTINGS, HISTORY = "settings.json", "progress.csv"
CHECKPOINT, EXPORTED, CHAMPION_MODEL = "checkpoint.npz", "model.onnx", "model.npz"
SB3_MODEL, SB3_BEST, SB3_CHECKPOINT = "model.zip", "best.zip", "checkpoint.zip"
LEARNING_CURVE, STRENGTH_CURVE = "learning-curve.png", "strength.png"
LOGS, KEPT_OPPONENTS, SNAPSHOTS = "tensorboard", "kept-opponents", "snapshots"

# A new run replaces all of these, whichever learner wrote them, so that a folder names one agent.
RUN_FILES = (
    *(SB3_MODEL, SB3_BEST, SB3_CHECKPOINT, CHECKPOINT, CHAMPION_MODEL, EXPORTED),
    *(SETTINGS, HISTORY, LEARNING_CURVE, STRENGTH_CURVE),
    rf"{LOGS}/events\.out\.tfevents\..+",
    rf"{KEPT_OPPONENTS}/[0-9]+\.(onnx|zip|npz)",
    rf"{SNAPSHOTS}/step-[0-9]+\.(onnx|zip|npz)",
)
MOST_SNAPSHOTS = 20
Row = dict[str, float]  # one periodic evaluation, by the columns of progress.csv
SCORE_PREFIX, EXAM = "score vs ", "exam"


def keep_snapshot(model: Path, steps: int) -> None:
    """Copy the run's model. If there are too many, delete the snapshots closest to others."""
    folder = model.parent / SNAPSHOTS
    files.write_bytes(folder / f"step-{steps}{model.suffix}", model.read_bytes())
    names = (re.fullmatch(f"step-([0-9]+){model.suffix}", path.name) for path in folder.iterdir())
    kept = sorted((int(name[1]), name[0]) for name in names if name)
    while len(kept) > MOST_SNAPSHOTS:
        gaps = {at: kept[at + 1][0] - kept[at - 1][0] for at in range(1, len(kept) - 1)}
        (folder / kept.pop(min(gaps, key=gaps.__getitem__))[1]).unlink()


def versions(*packages: str) -> dict[str, str]:
    names = ("uttt-env", "numpy", "numba", *packages)
    return {"python": python_version()} | {name: version(name) for name in names}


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
