"""Choosing where torch computes."""

import contextlib
from collections.abc import Iterator

import torch

from uttt_env.errors import OptionError


def checked_device(name: str) -> str:
    """`name`, once a tensor has been made there. "auto" is a GPU if there is one."""
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise OptionError(
            f"device {name!r} is not available here; choose cpu, auto, or a GPU such as cuda"
        ) from error
    return name


@contextlib.contextmanager
def flushing_denormals() -> Iterator[None]:
    """On this thread. A sharp policy has probabilities so small that they slow a CPU down."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
