"""A checkpoint's weights as torch tensors, for `--resume` and `--init`."""

import io
import zipfile

import torch
from torch import Tensor

from uttt_agents.storage.checkpoints import Checkpoint
from uttt_env.errors import FileError

Tensors = dict[str, Tensor]


def part_of(tensors: Tensors, prefix: str) -> Tensors:
    start = f"{prefix}."
    return {key.removeprefix(start): each for key, each in tensors.items() if key.startswith(start)}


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
