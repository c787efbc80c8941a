"""The columns of a run's history that are drawn as learning curves."""

from collections.abc import Mapping
from typing import Any

SCORE_PREFIX, EXAM = "score vs ", "exam"


def columns(curve: str, value: float, interval: tuple[float, float]) -> dict[str, float]:
    low, high = interval_columns(curve)
    return {curve: round(value, 5), low: round(interval[0], 5), high: round(interval[1], 5)}


def interval_columns(curve: str) -> tuple[str, str]:
    return f"low of {curve}", f"high of {curve}"


def is_curve(column: str) -> bool:
    return column == EXAM or column.startswith(SCORE_PREFIX)


def is_loss(column: str) -> bool:
    return column.startswith("train/") and column.endswith("loss")


def describe(curve: str) -> str:
    return "exam: share of best moves" if curve == EXAM else curve


def headline(row: Mapping[str, Any]) -> dict[str, str]:
    """A row of the history as text, without the intervals and the losses."""
    bounds = {bound for column in row for bound in interval_columns(column)}
    return {
        column: f"{value:,}" if isinstance(value, int) else f"{value:.3f}"
        for column, value in row.items()
        if column not in bounds and not is_loss(column)
    }
