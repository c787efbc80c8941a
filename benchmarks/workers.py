"""Several workers: what two of them gain, and a projection for more from the parts of a step."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from benchmarks import growth
from uttt_agents import make_agent
from uttt_agents.execution.distributed.group import Group
from uttt_agents.execution.distributed.local import local_group
from uttt_agents.training.configuring import resolve
from uttt_agents.training.ppo.learner import PpoLearner
from uttt_agents.training.request import Request
from uttt_env.players.torch_agent import torch_threads

_ROLLOUTS, _WARM_UP = 12, 2


def table() -> dict[str, Any]:
    rows = {f"{name}, 10 min": growth.row(name, 10) for name in ("ppo", "klent")}
    rows["klent, 1 min"] = growth.row("klent", 1)
    return minute() | {f"{name}: {key}": each for name in rows for key, each in rows[name].items()}


def minute() -> dict[str, Any]:
    """The default run on one worker and on two."""
    rows = {count: growth.row("ppo", 1, threads=count) for count in (1, 2)}
    one, two = (row["million moves, median"] for row in rows.values())
    figures = {f"ppo on {n}, 1 min: {key}": each for n in rows for key, each in rows[n].items()}
    return {"steps on two workers, against one": two / one} | figures


def projection() -> dict[str, Any]:
    """For the defaults of an hour of PPO. It assumes a core to a worker, as fast as these two."""
    figures: dict[str, Any] = {}
    for count in 2, 16, 64:
        with local_group(2, partial(_parts, workers=count)) as group:
            parts = _parts(group, count)
        figures |= {
            f"{count} workers: {key}": each for key, each in _projected(parts, count).items()
        }
    return figures


def _projected(parts: dict[str, Any], count: int) -> dict[str, Any]:
    """A ring of N takes N - 1 times the latency of two, and 2 (N - 1) / N times their transfer."""
    play, gradients, optimiser = (np.mean(parts[key]) for key in ("play", "gradients", "optimiser"))
    latency, transfer = parts["latency"], parts["averaging"] - parts["latency"]
    averaging = (count - 1) * (latency + 2 * transfer / count)
    rng = np.random.default_rng(0)
    waiting = sum(  # for the slowest of N
        rng.choice(parts[key], (1000, count)).max(axis=1).mean() - np.mean(parts[key])
        for key in ("play", "gradients", "optimiser")
    )
    alone = play + gradients + optimiser
    return {
        "channels x blocks, batch": parts["size"],
        "play, ms": 1000 * play,
        "gradients, ms": 1000 * gradients,
        "optimiser, ms": 1000 * optimiser,
        "averaging on two, ms": 1000 * parts["averaging"],
        "averaging, projected, ms": 1000 * averaging,
        "waiting, projected, ms": 1000 * waiting,
        "speed-up, projected": count * alone / (alone + averaging + waiting),
    }


@torch_threads(1)
def _parts(group: Group, workers: int) -> dict[str, Any]:
    """The seconds of each part of a step, with the settings that so many `workers` would get."""
    config = resolve(Request(minutes=60, threads=workers))[0]
    agents = {name: make_agent("random") for name in config.evaluation_opponents}
    learner, tuning = PpoLearner(config, None, agents, Group()), config.hyperparameters
    model, began = learner.model, {}
    seconds: dict[str, list[float]] = {"play": [], "gradients": [], "optimiser": []}
    steps = tuning.n_envs * tuning.n_steps // tuning.batch_size

    def ends(part: str, shared_by: int = 1) -> Callable[..., None]:
        def note(*_: object) -> None:
            seconds[part].append((time.perf_counter() - began["at"]) / shared_by)
            began["at"] = time.perf_counter()

        return note

    train, played = model.train, ends("play", steps)
    model.train = lambda: (played(), train())
    learner.optimizer.register_step_pre_hook(ends("gradients"))
    learner.optimizer.register_step_post_hook(ends("optimiser"))
    began["at"] = time.perf_counter()
    learner.learn(lambda: 0.0 if len(seconds["play"]) < _ROLLOUTS else None)
    parts: dict[str, Any] = {
        key: each[len(each) * _WARM_UP // _ROLLOUTS :] for key, each in seconds.items()
    }
    group.wait_until_loaded()
    parts["averaging"] = _seconds_to_average(group, list(learner.trained.parameters()))
    parts["latency"] = _seconds_to_average(group, [torch.zeros(2)])
    group.wait_until_loaded()
    return parts | {"size": f"{tuning.channels} x {tuning.blocks}, {tuning.batch_size}"}


def _seconds_to_average(group: Group, weights: list[torch.Tensor], times: int = 200) -> float:
    began = time.perf_counter()
    for _ in range(times):
        group.average_gradients(weights)
    return (time.perf_counter() - began) / times
