"""How often the warnings of `evaluate` speak, where they should and where they should not."""

import tempfile
import time
from collections.abc import Callable, Iterable
from statistics import median
from typing import Any

import numpy as np
import torch
from torch import nn

from benchmarks.networks import tactical_small
from benchmarks.training import SEEDS, run_training
from examples.textbook_resnet import ResNet
from uttt_agents import Evaluation, Match, evaluate, make_agent
from uttt_agents.evaluation.checks.warnings import convention_warnings
from uttt_agents.layers import BoardNetwork
from uttt_env import BOARD_MAJOR, Rules
from uttt_env.arrays import Array
from uttt_env.players.network_agent import NetworkAgent, read_outputs

_MLP, _DEFAULT = "MLP against cpu", "default run"
_RUNS = {
    _MLP: "--policy mlp --opponent cpu",
    "MLP against cpu and random": "--policy mlp",
    _DEFAULT: "",
    "textbook KLENT": "--algorithm klent --policy examples/textbook_resnet.py:ResNet",
}
_UNTRAINED = {
    "MLP": lambda: nn.Sequential(nn.Flatten(), nn.Linear(486, 64), nn.Tanh(), nn.Linear(64, 81)),
    "built-in": BoardNetwork,
    "small": tactical_small,
    "textbook": ResNet,
}
_REPEATS = 100
# What the warning has to say of each.
_CONVENTIONS = {
    "X": "for X, the side that starts, from -1",
    "last mover": "just moved, from -1",
    "0 to 1": "to move, from 0",
    "outputs' order": "board-major",
    "both orders": "board-major",
}


class Foreign(NetworkAgent):
    """A network of ours, as if it had been trained under another convention."""

    def __init__(self, network: NetworkAgent, convention: str) -> None:
        self._network, self._convention = network, convention

    def outputs(self, planes: Array) -> list[Array]:
        if self._convention == "both orders":
            planes = planes.reshape(-1, 6, 81).take(BOARD_MAJOR, axis=2).reshape(planes.shape)
        logits, values = read_outputs(self.name, self._network.outputs(planes), len(planes))
        if "order" in self._convention:
            return [logits[:, BOARD_MAJOR]]
        x_moves = planes[:, 0].sum(axis=(1, 2)) == planes[:, 1].sum(axis=(1, 2))
        changed = {
            "X": np.where(x_moves[:, None], values, -values),
            "last mover": -values,
            "0 to 1": (values + 1) / 2,
        }
        return [logits, changed[self._convention]]


def table() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        runs = {name: [f"{folder}/{name}-{seed}" for seed in SEEDS] for name in _RUNS}
        for name, options in _RUNS.items():
            for run, seed in zip(runs[name], SEEDS, strict=True):
                run_training(run, options, seed, threads=1)
        return measured(runs)


def measured(runs: dict[str, list[str]]) -> dict[str, Any]:
    torch.set_num_threads(1)
    return _side_by_side(runs) | _habits(runs) | _conventions(runs) | _cost(runs[_DEFAULT][0])


def _side_by_side(runs: dict[str, list[str]]) -> dict[str, Any]:
    figures = {}
    for name in _MLP, _DEFAULT:
        rows = [evaluate(run, ["cpu", "random", "mcts:100"]).matches for run in runs[name]]
        for column in zip(*rows, strict=True):
            figures[f"{name}, {column[0].opponent}"] = median(each.score for each in column)
        figures[f"{name}, turned cpu"] = median(row[0].turned["score"] for row in rows)
    return figures


def _habits(runs: dict[str, list[str]]) -> dict[str, Any]:
    names = {name: runs[name] for name in (_MLP, _DEFAULT)}
    names |= {name: [name] for name in ("random", "minimax:1", "champion:1")}
    figures = {}
    for name, sources in names.items():
        agents = [make_agent(source) for source in sources]
        results = (evaluate(agents[seed % len(agents)], seed=seed) for seed in range(_REPEATS))
        figures[f"habits, {name}"] = _count("habits" in str(each.warnings) for each in results)
    return figures


def _conventions(runs: dict[str, list[str]]) -> dict[str, Any]:
    figures = {}
    for name, folders in runs.items():
        agents = [make_agent(folder) for folder in folders]
        networks = [each.as_network() if hasattr(each, "as_network") else each for each in agents]
        figures[f"conventions, {name}, correct"] = _count(map(_warnings, networks))
        for convention, words in _CONVENTIONS.items():
            said = (_warnings(Foreign(network, convention)) for network in networks)
            figures[f"conventions, {name}, {convention}"] = _count(words in each for each in said)
    for name, make in _UNTRAINED.items():
        said = (_warnings(_seeded(make, seed)) for seed in range(1000, 1000 + _REPEATS))
        figures[f"conventions, untrained {name}"] = _count(said)
    return figures


def _cost(run: str) -> dict[str, Any]:
    """The best of three, against the same match without the checks."""
    figures = {}
    for label, name in (_DEFAULT, run), ("the same as search:32:", f"search:32:{run}"):
        match = Match.between(make_agent(name), make_agent("cpu"))
        pairs = [
            (
                _seconds(lambda m=match: Evaluation.of(m, list(m.play(range(1000))))),
                _seconds(lambda m=match: evaluate(m.agent)),
            )
            for _ in range(3)
        ]
        bare, whole = np.min(pairs, axis=0).tolist()
        figures |= {f"{label}, added s": whole - bare, f"{label}, times as long": whole / bare}
    return figures


def _seeded(make: Callable[[], nn.Module], seed: int) -> nn.Module:
    torch.manual_seed(seed)
    return make()


def _warnings(network: Any) -> str:
    return " ".join(convention_warnings(make_agent(network), Rules()))


def _count(spoke: Iterable[object]) -> str:
    each = list(map(bool, spoke))
    return f"{sum(each)} of {len(each)}"


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
