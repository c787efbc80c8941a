"""Refusing a run that cannot fit in memory."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psutil
import torch
from torch import Tensor, nn

from uttt_agents.training.config import Config
from uttt_env.errors import OptionError
from uttt_env.games import Games
from uttt_env.players.torch_modules import as_input, evaluating

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_PROCESS = 320_000_000  # bytes of Python, torch and the kernels that workers cannot share
_CHAMPION = 100_000_000  # bytes of its tables, at the least
_SAMPLE = 486 + 4 * 81  # bytes, at the least: the planes, and a number for each move
_COPIES_OF_WEIGHTS = 4  # themselves, their gradients, their momentum, and a checkpoint


def check_memory(needs: Mapping[str, int], workers: int) -> None:
    """`needs` maps settings to a lower bound of the bytes that they cost in each of `workers`."""
    each = _PROCESS + sum(needs.values())
    if workers * each > (limit := memory_limit()):
        fitting = int(limit // each)
        largest = max(needs, key=needs.__getitem__, default="the number of workers")
        advice = f"use at most {fitting} workers on this machine" if fitting else f"lower {largest}"
        raise OptionError(
            f"this run needs at least {workers * each / 1e9:,.1f} GB of memory, and there are "
            f"{limit / 1e9:,.1f}; {advice}"
        )


def needs_of_a_worker(network: nn.Module | None, config: Config[Any]) -> dict[str, int]:
    """For `check_memory`: its samples, its opponents, and the training of any `network`."""
    tuning = config.hyperparameters
    if config.algorithm == "ppo":
        played = tuning.n_envs * tuning.n_steps
        needs = {"n_envs or n_steps": played * _SAMPLE}
    else:
        played = tuning.games * tuning.plies
        needs = {"games or plies": 2 * played * _SAMPLE}  # twice, while its plies are joined
    if any("champion" in name for name in (*config.evaluation_opponents, config.teacher or "")):
        needs["the number of workers"] = _CHAMPION
    if network is None or config.device != "cpu":
        return needs
    # Without a replay buffer, a minibatch is a rollout at most.
    batch = tuning.batch_size if hasattr(tuning, "buffer_size") else min(tuning.batch_size, played)
    # Two batch sizes, because some saved tensors do not grow with the batch.
    per_position = (_kept_for_gradients(network, 64) - _kept_for_gradients(network, 32)) // 32
    weights = sum(each.nbytes for each in network.parameters() if each.requires_grad)
    return needs | {
        "the network's size": _COPIES_OF_WEIGHTS * weights,
        "batch_size or the network's size": batch * per_position,
    }


def memory_limit() -> int:
    """In bytes: the machine's, or a container's if that is less."""
    total = int(psutil.virtual_memory().total)
    with contextlib.suppress(OSError, ValueError):  # no container, or the limit "max"
        return min(total, int(_CONTAINER_LIMIT.read_text()))
    return total


def _kept_for_gradients(network: nn.Module, positions: int) -> int:
    """The bytes that autograd saves for the backward pass."""
    planes = Games(positions, random_opening=20, seed=0).observe()[0]
    kept: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        if tensor.layout == torch.strided:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    hooks = torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor)
    with evaluating(network), torch.enable_grad(), hooks:
        network(as_input(network, planes))
    return sum(kept.values())
