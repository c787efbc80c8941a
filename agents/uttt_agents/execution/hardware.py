"""What a run asks of its machine: a device, free cores, and memory given back."""

import contextlib
import ctypes
import math
import os
import platform
import time
from collections.abc import Iterator

import psutil
import torch

from uttt_env.errors import OptionError

_SECONDS_BETWEEN_READINGS = 0.5
_NOISE = 0.3  # the part of a core that the system's own work may take


def checked_device(name: str) -> str:
    """The device's name, after checking that it works. "auto" is a GPU if there is one."""
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise OptionError(
            f"device {name!r} is not available here; choose cpu, auto, or a GPU such as cuda"
        ) from error
    return name


class FreeCores:
    """How many cores other programs leave to this one. Torch must get no more threads than that.

    Torch's threads spin while they wait, so on a busy machine two are far slower than one.
    """

    def __init__(self) -> None:
        self._count, self._reading = 1, _wall_and_free_seconds()

    def up_to(self, most: int) -> int:
        wall, free = self._reading
        if most > 1 and time.monotonic() - wall > _SECONDS_BETWEEN_READINGS:
            now, free_now = self._reading = _wall_and_free_seconds()
            self._count = max(1, math.floor((free_now - free) / (now - wall) + _NOISE))
        return min(self._count, most)


def _wall_and_free_seconds() -> tuple[float, float]:
    """The clock, and the CPU time on our cores that other programs did not use."""
    cores = psutil.cpu_times(percpu=True)
    ours = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(cores))
    # Some containers list only their own cores, numbered from 0.
    idle = sum(core.idle for n, core in enumerate(cores) if n in ours or len(cores) == len(ours))
    return time.monotonic(), idle + time.process_time()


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
