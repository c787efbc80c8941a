"""What a run asks of its machine: a device, fast arithmetic, and memory that is reused."""

import contextlib
import ctypes
import platform
from collections.abc import Iterator

import torch

from uttt_env.errors import OptionError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_LARGEST_HEAP_BLOCK = 2**25


def checked_device(name: str, local_rank: int = 0) -> str:
    """The device's name, after checking that it works. "auto" is a GPU if there is one.

    Under "cuda", the workers of a machine take its GPUs in turn.
    """
    name = str(name)  # it may be a `torch.device`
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
    return "cpu" if name.startswith("cpu") else name


def has_bf16(device: str) -> bool:
    """In hardware, as from Ampere on. `torch.cuda.is_bf16_supported` counts emulation too."""
    return device.startswith("cuda") and torch.cuda.get_device_capability(device)[0] >= 8


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether a GPU's lack of memory has led to `error`."""
    is_cause = isinstance(error, torch.OutOfMemoryError)
    return is_cause or (error is not None and is_out_of_memory(error.__cause__))


@contextlib.contextmanager
def explaining_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        advice = "lower batch_size, and games or n_envs, with --set"
        raise OptionError(f"the GPU has too little free memory for this run; {advice}") from error


@contextlib.contextmanager
def flushing_denormals() -> Iterator[None]:
    """Treat denormal floats as zero on this thread. A sharp policy has many, and they are slow."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextlib.contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """Keep glibc from returning each step's memory to the system, which costs up to a fifth.

    Afterwards its thresholds are those that it adapts to by itself.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    glibc = ctypes.CDLL(None)
    glibc.malloc_trim(0)  # return the fragments that evaluations and exports have left
    glibc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_HEAP_BLOCK)
    glibc.mallopt(_M_TRIM_THRESHOLD, 2**30)
    try:
        yield
    finally:
        glibc.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_HEAP_BLOCK)
        glibc.malloc_trim(0)
