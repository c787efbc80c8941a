"""A checkpoint's weights as torch tensors, for `--resume` and `--init`."""

import io
import zipfile
from pathlib import Path

import torch
from torch import Tensor

from uttt_agents.storage.checkpoints import Checkpoint
from uttt_agents.storage.migrations import migrated_policy
from uttt_env.errors import FileError
from uttt_env.support import files

Tensors = dict[str, Tensor]


def part_of(tensors: Tensors, prefix: str) -> Tensors:
    start = f"{prefix}."
    return {key.removeprefix(start): each for key, each in tensors.items() if key.startswith(start)}


def tensors_of(checkpoint: Checkpoint) -> Tensors:
    try:
        return {name: torch.tensor(each) for name, each in checkpoint.arrays.items()}
    except (TypeError, ValueError) as error:
        raise FileError(f"damaged model: {error}") from error


def tensors_in_zip(path: Path) -> Tensors:
    """An SB3 model's "network." and any "critic.". A policy without those is itself the network."""
    try:
        with zipfile.ZipFile(path) as archive:
            files.check_model_archive(archive, path)
            stored = torch.load(io.BytesIO(archive.read("policy.pth")), "cpu", weights_only=True)
        policy = migrated_policy({key: each.detach() for key, each in stored.items()})
    except FileError:
        raise
    except Exception as error:  # zipfile, zlib and torch each raise kinds of their own
        raise FileError(f"damaged model: {error}") from error
    for parts in policy, part_of(policy, "q_net"):
        if part_of(parts, "network"):
            return parts
    return {f"network.{name}": each for name, each in policy.items()}
