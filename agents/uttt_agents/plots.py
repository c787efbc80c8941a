"""The pictures that runs leave behind."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from uttt_env import checks, files

with checks.extra("plot"):
    from matplotlib.figure import Figure

SCORE_PREFIX = "score vs "


def plot_scores(path: Path, rows: Sequence[Mapping[str, Any]], across: str, title: str) -> None:
    """Draw each "score vs NAME" column of `rows` against the column `across`."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for column in rows[-1]:
        if column.startswith(SCORE_PREFIX):
            points = [(row[across], row[column]) for row in rows if column in row]
            label = _literal(column.removeprefix("score "))
            axes.plot(*zip(*points, strict=True), marker=".", label=label)
    axes.set(xlabel=across, ylabel="score (win 1, draw ½)", ylim=(-0.02, 1.02), title=title)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    _save(figure, path)


def plot_ratings(
    path: Path, ratings: Mapping[str, tuple[float, tuple[float, float]]], title: str
) -> None:
    """Draw each name's Elo with its interval, the first name at the top."""
    figure = Figure(figsize=(7, 1.2 + 0.4 * len(ratings)), layout="constrained")
    axes = figure.subplots()
    for row, (elo, (low, high)) in enumerate(ratings.values()):
        axes.errorbar(elo, row, xerr=[[elo - low], [high - elo]], fmt="o", color="C0", capsize=4)
    axes.set_yticks(range(len(ratings)), [_literal(name) for name in ratings])
    axes.set(xlabel="Elo, with its 95 % interval", title=title, ylim=(len(ratings) - 0.5, -0.5))
    axes.grid(alpha=0.3)
    _save(figure, path)


def _literal(text: str) -> str:
    return checks.printable(text).replace("$", r"\$")  # or matplotlib reads it as mathematics


def _save(figure: Figure, path: Path) -> None:
    with files.atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=110)
