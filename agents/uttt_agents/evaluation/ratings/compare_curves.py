"""The learning curves of several runs, as one band for each side of a comparison."""

import contextlib
from pathlib import Path

import numpy as np

from uttt_agents.champion.weights import load_network
from uttt_agents.evaluation.statistics import runs_margin
from uttt_agents.reporting.plots import Band, plot_bands
from uttt_agents.storage.checkpoints import Checkpoint, checkpoint_in
from uttt_agents.storage.run_files import (
    CHECKPOINT,
    HISTORY,
    Row,
    checked_history,
    is_curve,
    read_progress,
)
from uttt_env.errors import FileError
from uttt_env.players.names import AgentName

_POINTS = 10
_MOST_PANELS = 3

History = list[Row]


def plot_runs(path: Path, sides: dict[str, list[str]], title: str) -> None:
    """Draw the curves that all runs have against training time, which any two learners share."""
    histories = {name: [*filter(None, map(_history, side))] for name, side in sides.items()}
    histories = {name: side for name, side in histories.items() if side}
    rows = [row for side in histories.values() for history in side for row in history]
    names = filter(is_curve, rows[0] if rows else ())
    shared = [curve for curve in names if all({curve, "minutes"} <= row.keys() for row in rows)]
    if not shared:
        raise FileError("these agents have no learning curve in common")
    panels = {
        curve: {name: _band(side, curve) for name, side in histories.items()}
        for curve in shared[-_MOST_PANELS:]
    }
    plot_bands(path, panels, "minutes", title)


def _history(source: str) -> History | None:
    """From the run's checkpoint, or from `progress.csv` if that is all there is."""
    name = AgentName.parse(source)
    if name.path is None or name.is_source:
        return None
    folder = name.path.parent
    with contextlib.suppress(FileError):
        return Checkpoint.read(checkpoint_in(folder), with_arrays=False).history
    with contextlib.suppress(FileError):  # a run of `selfplay`
        return checked_history(load_network(folder / CHECKPOINT).settings, "examples")
    if not (folder / HISTORY).exists():
        raise FileError(f"learning curves need the folders of runs, but {name} is a model alone")
    return read_progress(folder)


def _band(histories: list[History], curve: str) -> Band:
    """The runs' mean with its interval, over the time that all of them cover."""
    times = [[row["minutes"] for row in history] for history in histories]
    end = min(each[-1] for each in times)
    across = np.linspace(min(max(each[0] for each in times), end), end, _POINTS)
    values = np.array(
        [
            np.interp(across, minutes, [row[curve] for row in history])
            for minutes, history in zip(times, histories, strict=True)
        ]
    )
    means, margins = values.mean(axis=0), np.array([runs_margin(at, []) for at in values.T])
    return Band(across, means, (means - margins).clip(0, 1), (means + margins).clip(0, 1))
