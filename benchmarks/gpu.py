"""What a GPU gains over one core of the same machine."""

import tempfile
from typing import Any

from benchmarks.training import SEEDS, run_training, with_medians
from uttt_agents import evaluate

_RESNET = "--algorithm klent --policy benchmarks/networks.py:wide_resnet"
ROWS = {
    "gpu-klent": ("--algorithm klent", 1),
    "gpu-ppo": ("--algorithm ppo", 1),
    "gpu-resnet": (_RESNET, 1),
    "gpu-klent-compiled": ("--algorithm klent", 10),
}


def table() -> dict[str, Any]:
    return {f"{name}: {key}": value for name in ROWS for key, value in row(name).items()}


def row(name: str) -> dict[str, Any]:
    """The speeds include warming up, compiling and the periodic evaluations."""
    options, minutes = ROWS[name]
    figures = with_medians([_scored(f"{options} --device cuda", minutes, seed) for seed in SEEDS])
    on_one_core = _scored(options, 1, SEEDS[0])["moves a second"]
    return figures | {"against one core": figures["moves a second, median"] / on_one_core}


def _scored(options: str, minutes: int, seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        figures = run_training(folder, f"{options} --minutes {minutes}", seed, threads=1)
        scores = {name: evaluate(folder, name).score for name in ("champion:1", "champion:100")}
    return figures | scores | {"moves a second": 1e6 * figures["million moves"] / (60 * minutes)}
