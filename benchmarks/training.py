"""Strength for training time."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from uttt_agents import rate, train
from uttt_agents.reporting.plots import Band, plot_bands
from uttt_agents.storage.run_files import read_progress

PICTURE = Path("runs/elo-against-time.png")
LEARNERS: dict[str, dict[str, Any]] = {
    "PPO": {},
    "PPO's cnn against cpu and random": {"policy": "cnn"},
    "klent": {"algorithm": "klent"},
}
SEEDS = 101, 102, 103  # no setting was tuned on these
# A process inherits its parent's peak memory, so a small one has to start the command.
_PRINT_PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def elo_against_time(minutes: float = 1) -> dict[str, Any]:
    """One run of each learner on two workers, with every checkpoint rated afterwards."""
    bands = {name: _rated_run(minutes, options) for name, options in LEARNERS.items()}
    title = "Strength for training time on two cores, with 95 % intervals"
    plot_bands(PICTURE, {"Elo above random play": bands}, "seconds of training", title)
    return {f"{name}, Elo": band.values[-1] for name, band in bands.items()} | {
        "plot": str(PICTURE)
    }


def with_medians(runs: list[dict[str, float]]) -> dict[str, Any]:
    each = {f"{key}, by seed": " ".join(f"{run[key]:.4g}" for run in runs) for key in runs[0]}
    return {f"{key}, median": median(run[key] for run in runs) for key in runs[0]} | each


def run_training(
    folder: str, options: str, seed: int, job: str = "train", threads: int = 2
) -> dict[str, float]:
    """The whole command, in a process of its own."""
    options += f" --threads {threads} --seed {seed}"
    command = [sys.executable, "-m", "uttt_agents", job, *options.split(), "--out", folder]
    started = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", _PRINT_PEAK_MEMORY, *command])
    seconds = time.perf_counter() - started
    last = read_progress(Path(folder))[-1]
    return {
        "start to exit, s": seconds,
        "peak memory, MB": int(peak) / 1000,
        "million moves": last["steps" if job == "train" else "examples"] / 1e6,
    }


def _rated_run(minutes: float, options: dict[str, Any]) -> Band:
    with tempfile.TemporaryDirectory() as folder:
        run, copies = Path(folder, "run"), {}
        model = run / ("model.onnx" if "algorithm" in options else "model.zip")

        def keep(row: dict[str, Any]) -> None:
            copy = Path(folder, f"{row['steps']}{model.suffix}")
            copies[60 * row["minutes"]] = shutil.copy(model, copy)

        train(run, minutes=minutes, threads=2, seed=SEEDS[0], on_row=keep, **options)
        places = [rate(copy) for copy in copies.values()]
    rows = [(place.elo, *place.match_interval) for place in places]
    return Band(np.array([*copies]), *np.array(rows).T)
