"""How KLENT's strength grows with its time: a run of its own for each length, with no `--set`."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.training import SEEDS, run_training, with_medians
from uttt_agents import evaluate, exam
from uttt_agents.reporting.plots import Band, plot_bands

PICTURE = Path("runs/strength-against-time.png")
SEEDS_BY_MINUTES = {1: SEEDS, 10: SEEDS, 60: SEEDS[:1]}
_SEARCHED = "search:100 against champion:100"


def table() -> dict[str, Any]:
    runs = {minutes: _runs("klent", minutes) for minutes in SEEDS_BY_MINUTES}
    draw(runs)
    figures = {
        f"{minutes} min: {key}": value
        for minutes, each in runs.items()
        for key, value in with_medians(each).items()
    }
    return figures | {"plot": str(PICTURE)}


def row(algorithm: str, minutes: int, rules: str = "standard", threads: int = 2) -> dict[str, Any]:
    return with_medians(_runs(algorithm, minutes, rules, threads))


def draw(runs: dict[int, list[dict[str, float]]]) -> None:
    def band(key: str) -> Band:
        spans = [np.quantile([run[key] for run in each], [0.5, 0, 1]) for each in runs.values()]
        return Band(np.array([*runs]), *np.array(spans).T)

    bands = {"alone against champion:1": band("champion:1"), _SEARCHED: band(_SEARCHED)}
    title = "KLENT on two cores: median and range of seeds"
    plot_bands(PICTURE, {"score": bands}, "minutes of training", title, log_ticks=[*runs])


def _runs(
    algorithm: str, minutes: int, rules: str = "standard", threads: int = 2
) -> list[dict[str, float]]:
    options = f"--algorithm {algorithm} --minutes {minutes} --rules {rules}"
    return [_scored(options, seed, threads) for seed in SEEDS_BY_MINUTES[minutes]]


def _scored(options: str, seed: int, threads: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        return run_training(folder, options, seed, threads=threads) | {
            **{name: evaluate(folder, name).score for name in ("cpu", "mcts:100", "champion:1")},
            _SEARCHED: evaluate(f"search:100:{folder}", "champion:100").score,
            "exam": exam(folder).accuracy,
        }
