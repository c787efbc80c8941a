"""What a run asks of its machine: a device, fast arithmetic, and memory given back."""

import contextlib
import ctypes
import platform
from collections.abc import Iterator

import torch

from uttt_env.errors import OptionError


def checked_device(name: str, local_rank: int = 0) -> str:
    """The device's name, after checking that it works. "auto" is a GPU if there is one.

    Under "cuda", the workers of a machine take its GPUs in turn.
    """
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and local_rank and torch.cuda.is_available():
        name = f"cuda:{local_rank % torch.cuda.device_count()}"
        torch.cuda.set_device(name)
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise OptionError(
            f"device {name!r} is not available here; choose cpu, auto, or a GPU such as cuda"
        ) from error
    return name


@contextlib.contextmanager
def flushing_denormals() -> Iterator[None]:
    """Treat denormal floats as zero on this thread. A sharp policy has many, and they are slow."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def return_freed_memory() -> None:
    """glibc otherwise keeps what evaluations and exports have freed between blocks in use."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
