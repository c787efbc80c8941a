"""Where units of work run: on local threads, or as tasks on a Ray cluster."""

import contextlib
import logging
import os
import queue
import socket
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar
from urllib.parse import urlsplit

from uttt_env.errors import ClusterError, OptionError, UtttError, extra
from uttt_env.support import checks
from uttt_env.support.threads import as_worker, core_count

CONNECT_SECONDS = 20
Outcome = TypeVar("Outcome")


def open_pool(
    ray_address: str | None = None, threads: int | None = None, background: bool = False
) -> contextlib.AbstractContextManager["Pool"]:
    """A pool for the length of a block. Work that has not finished by its end is given up.

    `background` threads leave the calling thread a whole core whenever it wants one.
    """
    if ray_address is None:
        count = checks.integer("threads", threads or core_count(), 1, 1024)
        return contextlib.closing(_ThreadPool(count, background))
    return contextlib.closing(_RayPool(ray_address))


def as_finished(futures: Collection[Future[Outcome]]) -> Iterator[Future[Outcome]]:
    """Like `as_completed`, which on Windows would not see Ctrl-C while it waits."""
    finished: queue.SimpleQueue[Future[Outcome]] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    left = len(futures)
    while left:
        with contextlib.suppress(queue.Empty):
            yield finished.get(timeout=0.1)
            left -= 1


class _ThreadPool:
    def __init__(self, count: int, background: bool) -> None:
        self._pool = ThreadPoolExecutor(count, initializer=_give_way if background else None)
        self._given_up = threading.Event()

    def submit(self, work: Callable[..., Outcome], /, *arguments: Any) -> Future[Outcome]:
        return self._pool.submit(as_worker, self._given_up, work, *arguments)

    def close(self) -> None:
        self._given_up.set()
        self._pool.shutdown(wait=False, cancel_futures=True)  # a user's agent may never return


def _give_way() -> None:
    if sys.platform == "linux":  # elsewhere this would lower the whole process
        os.nice(10)


class _RayPool:
    """Ray runs a task again if its node dies, and delivers each result once."""

    def __init__(self, address: str) -> None:
        if address.strip() in ("local", ""):
            raise OptionError(
                f"--ray needs the address of a running cluster, not {address!r}; "
                "leave it out to use this machine's cores"
            )
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        with extra("ray"):
            import ray
        self._ray = ray
        self._owns_connection = not ray.is_initialized()
        if self._owns_connection:
            self._connect(address)
        self._run = ray.remote(max_retries=10)(_call)

    def submit(self, work: Callable[..., Outcome], /, *arguments: Any) -> Future[Outcome]:
        outcome: Future[Outcome] = Future()

        def deliver(task: Future[Outcome]) -> None:
            error = task.exception()
            if error is None:
                outcome.set_result(task.result())
            elif isinstance(cause := getattr(error, "cause", None), UtttError):
                outcome.set_exception(cause)
            else:
                reason = str(error).strip().rpartition("\n")[2]
                outcome.set_exception(ClusterError(f"a Ray task failed: {reason}"))

        outcome.set_running_or_notify_cancel()
        self._run.remote(work, *arguments).future().add_done_callback(deliver)
        return outcome

    def close(self) -> None:
        if self._owns_connection:
            self._ray.shutdown()

    def _connect(self, address: str) -> None:
        connected: Future[Any] = Future()

        def connect() -> None:
            try:
                place = urlsplit(address if "//" in address else f"//{address}")
                if place.port:  # a closed port fails here at once, without Ray's noisy retries
                    socket.create_connection((place.hostname, place.port)).close()
                connected.set_result(self._ray.init(address, logging_level=logging.ERROR))
            except Exception as error:
                connected.set_exception(error)

        # ray.init takes no time limit, and retries a dead address for minutes.
        attempt = threading.Thread(target=connect, daemon=True)
        attempt.start()
        attempt.join(CONNECT_SECONDS)
        reason = connected.exception() if connected.done() else f"no answer in {CONNECT_SECONDS} s"
        if reason:
            raise ClusterError(
                f"cannot reach a Ray cluster at {address}: {' '.join(str(reason).split())} "
                "(from outside its nodes, install ray[client] and use ray://HOST:10001)"
            )


Pool = _ThreadPool | _RayPool


def _call(work: Callable[..., Outcome], *arguments: Any) -> Outcome:
    return as_worker(threading.Event(), work, *arguments)
