"""A checkpoint's weights as torch tensors, for `--resume` and `--init`."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from uttt_agents.storage.archives import opened_archive
from uttt_agents.storage.checkpoints import Checkpoint
from uttt_agents.storage.migrations import migrated_policy
from uttt_env.errors import FileError

Tensors = dict[str, Tensor]


def part_of(tensors: Tensors, prefix: str) -> Tensors:
    start = f"{prefix}."
    return {key.removeprefix(start): each for key, each in tensors.items() if key.startswith(start)}


def tensors_of(checkpoint: Checkpoint) -> Tensors:
    try:
        return {name: torch.tensor(each) for name, each in checkpoint.arrays.items()}
    except (TypeError, ValueError) as error:
        raise FileError(f"damaged model: {error}") from error


def state_in_zip(path: Path, name: str) -> dict[str, Any]:
    """The `state_dict` of an SB3 model's "policy" or "policy.optimizer"."""
    with opened_archive(path) as archive:
        state = torch.load(io.BytesIO(archive.read(f"{name}.pth")), "cpu", weights_only=True)
        return {str(key): each for key, each in dict(state).items()}


def parts_of_policy(state: Mapping[str, Any]) -> Tensors:
    """An SB3 policy's "network." and any "critic.". One without those is itself the network."""
    policy = {
        key: each for key, each in migrated_policy({**state}).items() if torch.is_tensor(each)
    }
    for parts in policy, part_of(policy, "q_net"):
        if part_of(parts, "network"):
            return parts
    return {f"network.{name}": each for name, each in policy.items()}
