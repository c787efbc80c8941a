"""Collective operations that time out, and the cause of a worker's failure.

We make our own backends, because torch's default group is global and belongs to the user.
"""

import contextlib
import time
import traceback
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from uttt_agents.execution.distributed import Place
from uttt_env.errors import WorkerError, first_line

NO_TIMEOUT = 3e7  # seconds; about a year
_LOADING_SECONDS, _POLL_SECONDS = 300, 0.05
_CONNECTING = timedelta(seconds=60)
_FAILURE = "failure"
_RAISED_IN_ALL_WORKERS = {kind.__name__: kind for kind in (KeyboardInterrupt, FloatingPointError)}


class Link:
    """Connects at its first use, so that all workers can import their libraries meanwhile.

    A failing worker leaves the cause in `store`. With `has_own_gpu`, gradients go over NCCL.
    """

    step_seconds = 40.0  # how much longer than this worker another may take

    def __init__(self, store: dist.Store, place: Place, has_own_gpu: bool = False) -> None:
        self.store, self.place, self._has_own_gpu = store, place, has_own_gpu
        self._gloo: Any = None
        self._nccl: Any = None
        self._barriers, self._working_since = 0, time.monotonic()

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Report any failure of the block to the other workers, and then disconnect."""
        try:
            yield
            if self._nccl:
                self._nccl.shutdown()
        except BaseException as error:
            if not isinstance(error, WorkerError):  # which is another worker's failure
                self.report(_cause(error, self.place.rank))
            raise
        finally:
            self._gloo = None

    def barrier(self) -> None:
        """Waits long enough for the others to start, or to load their networks."""
        self._barriers += 1
        keys = [f"barrier/{self._barriers}/{rank}" for rank in range(self.place.size)]
        with self._explaining():
            self.store.set(keys[self.place.rank], "")
            poll_until_set(self.store, keys, self.raise_any_failure)

    def call(self, operation: str, *arguments: Any) -> None:
        """Run gloo's "allreduce", "allgather" or "broadcast", and wait for it."""
        seconds = self.step_seconds + time.monotonic() - self._working_since
        if self.place.rank and operation != "allreduce":
            seconds = NO_TIMEOUT  # between steps the first worker saves, and calls the user's code
        with self._explaining():
            self._gloo = self._gloo or self._connect()
            self._run(lambda: getattr(self._gloo, operation)(*arguments), seconds)
        self._working_since = time.monotonic()

    def sum_in_place(self, tensor: torch.Tensor) -> None:
        by_nccl = tensor.is_cuda and self._has_own_gpu
        # NCCL cannot report a lost worker, so gloo first makes sure that all are here.
        self.call("allreduce", [on_cpu := torch.zeros(1) if by_nccl else tensor.cpu()])
        if by_nccl:
            with self._explaining():
                self._nccl = self._nccl or self._backend(dist.ProcessGroupNCCL)
                self._nccl.allreduce([tensor]).wait()
        elif on_cpu is not tensor:
            tensor.copy_(on_cpu)

    def report(self, cause: str) -> None:
        with contextlib.suppress(RuntimeError):  # the store may have gone with its machine
            self.store.compare_set(_FAILURE, "", cause)  # the first cause stays

    def raise_any_failure(self) -> None:
        if self.store.check([_FAILURE]):
            cause = self.store.get(_FAILURE).decode()
            raise _RAISED_IN_ALL_WORKERS.get(cause, WorkerError)(cause)

    def _run(self, begin: Callable[[], dist.Work], seconds: float) -> None:
        self._gloo.set_timeout(timedelta(seconds=seconds))
        begin().wait()

    def _connect(self) -> Any:
        self.barrier()
        return self._backend(dist.ProcessGroupGloo)

    def _backend(self, kind: Any) -> Any:
        store = dist.PrefixStore(kind.__name__, self.store)
        return kind(store, self.place.rank, self.place.size, _CONNECTING)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:  # torch's error for a timeout and for a lost connection
            time.sleep(0.5)  # a killed process closes its connections before it has ended
            with contextlib.suppress(RuntimeError):
                self.raise_any_failure()
            reason = first_line(error).rpartition("] ")[2].partition(". ")[0]
            raise WorkerError(f"a worker hangs, has ended or is cut off: {reason}") from error


def poll_until_set(store: dist.Store, keys: list[str], meanwhile: Callable[[], object]) -> None:
    """The store's own wait ignores Ctrl-C. Count polls and not seconds, because of Ctrl-Z."""
    for _ in range(round(_LOADING_SECONDS / _POLL_SECONDS)):
        if store.check(keys):
            return
        meanwhile()
        time.sleep(_POLL_SECONDS)
    raise WorkerError(f"a worker is not ready after {_LOADING_SECONDS} s")


def _cause(error: BaseException, rank: int) -> str:
    if (kind := type(error).__name__) in _RAISED_IN_ALL_WORKERS:
        return kind
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}, line {frame.lineno}"
    return f"worker {rank} failed: {kind}: {first_line(error)} ({place})"
