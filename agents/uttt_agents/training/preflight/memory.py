"""Refusing a run that cannot fit in memory."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import psutil
import torch
from torch import Tensor, nn

from uttt_agents.networks.move_network import MoveNetwork
from uttt_agents.training.algorithms import CLASSIC_POLICIES
from uttt_agents.training.config import Config
from uttt_env.errors import OptionError
from uttt_env.players.torch_agent import evaluating, sample_input

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_PROCESS = 320_000_000  # bytes of Python, torch and the kernels that workers cannot share
_CHAMPION = 100_000_000  # bytes of its tables, at the least
_SAMPLE = 486 + 4 * 81  # bytes at least: the planes, and a float for each move
_COPIES_OF_WEIGHTS = 4  # the weights, their gradients and momentum, and a checkpoint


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


def needs_of_a_worker(config: Config[Any], network: nn.Module | None) -> dict[str, int]:
    """Bytes for a worker's samples, its opponents, and training the user's network or ours."""
    tuning = config.hyperparameters
    if config.algorithm == "ppo":
        played = tuning.n_envs * tuning.n_steps
        needs = {"n_envs or n_steps": played * _SAMPLE}
    else:
        played = tuning.games * tuning.plies
        needs = {"games or plies": 2 * played * _SAMPLE}  # twice, while its plies are joined
    if any("champion" in name for name in (*config.evaluation_opponents, config.teacher or "")):
        needs["the number of workers"] = _CHAMPION
    if config.policy in CLASSIC_POLICIES or config.device != "cpu":
        return needs
    network = network or MoveNetwork(tuning.channels, tuning.blocks, bool(tuning.messages))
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
    """The bytes available: the least of the machine's, a container's and a Slurm job's."""
    limits = [int(psutil.virtual_memory().total), _granted_by_slurm()]
    for path in _limit_files():
        with contextlib.suppress(OSError, ValueError):  # no such file, or the limit "max"
            limits.append(int(path.read_text()))
    return min(filter(None, limits))


def _limit_files() -> Iterator[Path]:
    """The limit files of this process's cgroup and its ancestors, in cgroup v1 and v2."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller in ("", "memory"):
            own = Path(group.lstrip("/"))
            name = "memory.limit_in_bytes" if controller else "memory.max"
            yield from (_GROUPS / controller / folder / name for folder in (own, *own.parents))


def _granted_by_slurm() -> int:
    """0 outside a job. Some clusters enforce it without control groups."""
    names = "MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE"
    given = (os.environ.get(f"SLURM_{name}", "") for name in names)
    per_node, per_cpu, cpus = (int(each) if each.isdecimal() else 0 for each in given)
    return 2**20 * (per_node or per_cpu * cpus)


def _kept_for_gradients(network: nn.Module, positions: int) -> int:
    """The bytes that autograd saves for the backward pass."""
    kept: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        if tensor.layout == torch.strided:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    hooks = torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor)
    with evaluating(network), torch.enable_grad(), hooks:
        network(sample_input(network, positions, opening=20))
    return sum(kept.values())
