"""Running work on several threads, and giving it up at an interrupt."""

import contextlib
import functools
import itertools
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextvars import ContextVar
from typing import Any, TypeVar

Outcome = TypeVar("Outcome")

# In a worker, the event that says that nobody waits for its work any more.
_given_up: ContextVar[threading.Event | None] = ContextVar("given_up", default=None)
_limit: ContextVar[int | None] = ContextVar("limit", default=None)
_locks: "weakref.WeakValueDictionary[int, threading.RLock]" = weakref.WeakValueDictionary()
_making_a_lock = threading.Lock()


def core_count() -> int:
    """The cores that this process may use, by its affinity and any container's quota."""
    import joblib  # only here, so that making an environment does not wait for it

    return int(joblib.cpu_count())


def allowed_threads() -> int:
    """How many threads a model that is loaded now may start."""
    return min(_limit.get() or core_count(), core_count())


@contextlib.contextmanager
def thread_limit(count: int | None) -> Iterator[None]:
    """Models that are loaded within the block keep to `count` threads from then on."""
    token = _limit.set(count)
    try:
        yield
    finally:
        _limit.reset(token)


def as_worker(given_up: threading.Event, work: Callable[..., Outcome], *arguments: Any) -> Outcome:
    """Do `work` as one of several workers: it keeps to this thread, and can be given up."""
    token = _given_up.set(given_up)
    try:
        return work(*arguments)
    finally:
        _given_up.reset(token)


def stop_if_given_up() -> None:
    """Long work calls this often, because only the main thread sees an interrupt."""
    given_up = _given_up.get()
    if given_up and given_up.is_set():
        raise CancelledError


def in_parts(work: Callable[[slice], None], count: int, threads: int) -> None:
    """Call `work` on up to `threads` slices that together cover range(count)."""
    parts = min(threads, count)
    if parts <= 1 or _given_up.get():
        work(slice(count))
        return
    bounds = [count * part // parts for part in range(parts + 1)]
    own, *rest = itertools.starmap(slice, itertools.pairwise(bounds))
    given_up = threading.Event()
    futures = [_pool(os.getpid()).submit(as_worker, given_up, work, part) for part in rest]
    try:
        work(own)
        for future in futures:
            future.result()
    finally:
        given_up.set()
        wait(futures)


def lock_for(thing: object) -> contextlib.AbstractContextManager[object]:
    """A lock that is kept apart from `thing`, which so can still be copied and pickled."""
    with _making_a_lock:
        return _locks.setdefault(id(thing), threading.RLock())


@functools.cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child inherits the parent's pool without its threads."""
    return ThreadPoolExecutor(core_count(), thread_name_prefix="uttt")
