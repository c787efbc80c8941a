"""The strength of a run without `--set`, for a given learner and length."""

import tempfile
from typing import Any

from benchmarks.training import SEEDS, run_training, with_medians
from uttt_agents import evaluate, exam

SEEDS_BY_MINUTES = {1: SEEDS, 10: SEEDS, 60: SEEDS[:1]}
_SEARCHED = "search:100 against champion:100"


def row(algorithm: str, minutes: int, rules: str = "standard", threads: int = 2) -> dict[str, Any]:
    return with_medians(_runs(algorithm, minutes, rules, threads))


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
