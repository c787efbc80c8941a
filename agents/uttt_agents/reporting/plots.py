"""The pictures that runs leave behind."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from uttt_agents.storage.run_files import curve_label, interval_columns, is_curve
from uttt_env.arrays import Array
from uttt_env.errors import extra
from uttt_env.support import files
from uttt_env.support.printing import printable

with extra("plot"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_LABELS = 16


class Band(NamedTuple):
    """A curve with its 95 % interval."""

    across: Array
    values: Array
    low: Array
    high: Array


def plot_scores(path: Path, rows: Sequence[Mapping[str, Any]], across: str, title: str) -> None:
    """Draw each curve of a run's history against the column `across`."""
    bands = {}
    for curve in filter(is_curve, rows[-1]):
        bounds = interval_columns(curve)
        points = [
            (row[across], row[curve], *(row.get(bound, row[curve]) for bound in bounds))
            for row in rows
            if curve in row
        ]
        bands[curve_label(curve)] = Band(*np.array(points).T)
    plot_bands(path, {"with 95 % intervals; a draw scores ½": bands}, across, title, (-0.02, 1.02))


def plot_bands(
    path: Path,
    panels: Mapping[str, Mapping[str, Band]],
    across: str,
    title: str,
    limits: tuple[float, float] | None = None,
) -> None:
    """Draw a panel for each curve, with a band for each side."""
    figure = Figure(figsize=(3 + 4 * len(panels), 4), layout="constrained")
    row = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (curve, sides) in zip(row, panels.items(), strict=True):
        for name, band in sides.items():
            _draw_band(axes, band, name)
        axes.set(xlabel=across, ylabel=_literal(curve_label(curve)), ylim=limits)
        axes.legend(loc="best")
    figure.suptitle(_literal(title))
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
    _save(figure, path)


def plot_series(
    path: Path, ratings: Sequence[tuple[str, float, tuple[float, float]]], title: str
) -> None:
    """Draw Elo with its interval from left to right, over the part in which the names differ."""
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(ratings))
    names = [name for name, _, _ in ratings]
    shared = re.sub(r"[^/\\:]*$", "", os.path.commonprefix(names))  # noqa: RUF071
    _draw_band(axes, Band(places, *np.array([(elo, *span) for _, elo, span in ratings]).T), "")
    shown = places[:: math.ceil(len(places) / _MOST_LABELS)]
    labels = [_literal(names[place].removeprefix(shared)[-40:]) for place in shown]
    axes.set_xticks(shown, labels, rotation=30, ha="right")
    axes.set(xlabel=_literal(shared), ylabel="Elo above random play, with 95 % intervals")
    axes.set(title=title)
    _save(figure, path)


def _draw_band(axes: Axes, band: Band, label: str) -> None:
    (line,) = axes.plot(band.across, band.values, marker=".", label=f" {_literal(label)}")
    axes.fill_between(band.across, band.low, band.high, color=line.get_color(), alpha=0.2, lw=0)


def _literal(text: str) -> str:
    return printable(text).replace("$", r"\$")  # or matplotlib reads it as mathematics


def _save(figure: Figure, path: Path) -> None:
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    with files.atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=110)
