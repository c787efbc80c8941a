"""The collective operations of torch.distributed, which here never wait for a lost worker.

We make our own backends, because torch's default group is global and belongs to the user.
"""

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from uttt_agents.execution.distributed.watchdog import LOOK_SECONDS, Watchdog

_CONNECTING = timedelta(seconds=60)
_NEVER = timedelta(days=365)  # the watchdog decides when to give up


class Link:
    """Connects at its first use, so that all workers can import their libraries meanwhile.

    Args:
        address: Where gloo listens. By default that of GLOO_SOCKET_IFNAME or of the host's name.
        has_own_gpu: Whether gradients on a GPU go over NCCL, which needs a GPU for each worker.
    """

    def __init__(
        self, watchdog: Watchdog, address: str | None = None, has_own_gpu: bool = False
    ) -> None:
        self.place, self._watchdog = watchdog.place, watchdog
        self._address, self._has_own_gpu = address, has_own_gpu
        self.backends: dict[str, Any] = {}

    def barrier(self) -> None:
        self._finish(lambda gloo: gloo.barrier(), self._watchdog.loading_seconds)

    def broadcast(self, tensor: Tensor) -> None:
        self._finish(lambda gloo: gloo.broadcast(tensor, 0), self._patience_between_steps())

    def all_gather(self, tensor: Tensor) -> list[Tensor]:
        parts = [torch.empty_like(tensor) for _ in range(self.place.size)]
        self._finish(lambda gloo: gloo.allgather([parts], [tensor]), self._patience_between_steps())
        return parts

    def all_reduce(self, tensor: Tensor) -> None:
        by_nccl = tensor.is_cuda and self._has_own_gpu
        # NCCL cannot tell of a lost worker, so gloo first makes sure that all are here.
        on_cpu = torch.zeros(1) if by_nccl else tensor.cpu()
        self._finish(lambda gloo: gloo.allreduce([on_cpu]), self._watchdog.step_seconds)
        if by_nccl:
            with self._explaining():
                self._nccl().allreduce([tensor]).wait()
        elif on_cpu is not tensor:
            tensor.copy_(on_cpu)

    def abandon(self) -> None:
        """Keep the backends for good: freeing one waits for its work, which may never finish."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.backends))

    def _patience_between_steps(self) -> float | None:
        """There the first worker saves and calls the user's code, which may take any time."""
        return None if self.place.rank else self._watchdog.step_seconds

    def _finish(self, begin: Callable[[Any], Any], patience: float | None) -> None:
        with self._explaining():
            work = begin(self._gloo())

            def is_done() -> bool:
                with contextlib.suppress(RuntimeError):  # a short wait, so that Ctrl-C is seen
                    work.wait(timedelta(seconds=LOOK_SECONDS))
                return bool(work.is_completed())

            self._watchdog.wait(is_done, patience)
            work.wait()  # raises any error

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:  # all that torch raises for a lost connection
            raise self._watchdog.cause_of(error) from error

    def _gloo(self) -> Any:
        if "gloo" not in self.backends:
            self._watchdog.wait_until_all_have_started()
            kind: Any = dist.ProcessGroupGloo
            if self._address:  # only this private class can name an address
                options = kind._Options()
                options._devices = [kind.create_device(hostname=self._address)]
                options._timeout = _CONNECTING
                self.backends["gloo"] = kind(*self._meeting("gloo"), options)
            else:
                self.backends["gloo"] = kind(*self._meeting("gloo"), _CONNECTING)
            self.backends["gloo"].set_timeout(_NEVER)
        return self.backends["gloo"]

    def _nccl(self) -> Any:
        if "nccl" not in self.backends:
            options = dist.ProcessGroupNCCL.Options()
            options._timeout = _CONNECTING
            self.backends["nccl"] = dist.ProcessGroupNCCL(*self._meeting("nccl"), options)
        return self.backends["nccl"]

    def _meeting(self, backend: str) -> tuple[dist.Store, int, int]:
        return dist.PrefixStore(backend, self._watchdog.store), self.place.rank, self.place.size
