"""The weights of a stored run, for `--resume` and `--init`."""

import io
import zipfile
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from uttt_agents.adapters.state_dicts import fill
from uttt_agents.storage.checkpoints import Checkpoint
from uttt_env.errors import FileError
from uttt_env.support import files

Tensors = dict[str, Tensor]


def part_of(tensors: Tensors, prefix: str) -> Tensors:
    start = f"{prefix}."
    return {key.removeprefix(start): each for key, each in tensors.items() if key.startswith(start)}


def take_weights(parts: Mapping[str, nn.Module], checkpoint: Checkpoint) -> None:
    """Fill a learner's "network", and its "critic" too if that run had one."""
    with files.reading(checkpoint.path):
        tensors = tensors_of(checkpoint)
        for name, module in parts.items():
            if (stored := part_of(tensors, name)) or name == "network":
                fill(module, stored)


def tensors_of(checkpoint: Checkpoint) -> Tensors:
    try:
        return _read(checkpoint)
    except Exception as error:  # zipfile, zlib and torch each raise kinds of their own
        raise FileError(f"damaged model: {error}") from error


def _read(checkpoint: Checkpoint) -> Tensors:
    if checkpoint.arrays:
        return {name: torch.tensor(each) for name, each in checkpoint.arrays.items()}
    with zipfile.ZipFile(checkpoint.path) as archive:
        policy = torch.load(io.BytesIO(archive.read("policy.pth")), "cpu", weights_only=True)
    own = part_of(policy, "features_extractor.network")
    return own or {f"network.{name}": each for name, each in policy.items()}
