"""Which learner for which network: a minute of each, with no `--set`."""

import tempfile
from typing import Any

from benchmarks.training import SEEDS, run_training, with_medians
from uttt_agents import evaluate

_TEXTBOOK = "examples/textbook_resnet.py"
_OPPONENTS = "cpu", "mcts:100", "champion:1"
ROWS = {
    "textbook-klent": ("klent", f"{_TEXTBOOK}:ResNet"),
    "textbook-imitation": ("imitation", f"{_TEXTBOOK}:ResNet"),
    "tactics-textbook-klent": ("klent", f"{_TEXTBOOK}:tactical"),
    "tactics-textbook-alphazero": ("alphazero", f"{_TEXTBOOK}:tactical"),
    "tactics-small-klent": ("klent", "benchmarks/networks.py:tactical_small"),
    "tactics-example-klent": ("klent", "benchmarks/networks.py:tactical_example"),
    "built-in-ppo": ("ppo", "board"),
    "built-in-klent": ("klent", "board"),
    "built-in-imitation": ("imitation", "board"),
    "built-in-alphazero": ("alphazero", "board"),
}


def table() -> dict[str, Any]:
    return {f"{name}: {key}": value for name in ROWS for key, value in row(name).items()}


def row(name: str) -> dict[str, Any]:
    return with_medians([_scored(*ROWS[name], seed) for seed in SEEDS])


def selfplay() -> dict[str, Any]:
    return with_medians([_scored_champion(seed) for seed in SEEDS])


def _scored_champion(seed: int) -> dict[str, float]:
    """It never plays without its search, whose least is one expansion."""
    with tempfile.TemporaryDirectory() as folder:
        figures = run_training(folder, "--minutes 1", seed, job="selfplay")
        return figures | {f":{n}": evaluate(f"{folder}:{n}", "mcts:100").score for n in (1, 32)}


def _scored(algorithm: str, policy: str, seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        figures = run_training(
            folder, f"--algorithm {algorithm} --policy {policy} --minutes 1", seed
        )
        figures |= {name: evaluate(folder, name).score for name in _OPPONENTS}
        return figures | {"search:32": evaluate(f"search:32:{folder}", "mcts:100").score}
