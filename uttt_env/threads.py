"""Running a kernel over a batch on several threads."""

import functools
import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_parts(work: Callable[[slice], None], count: int, threads: int) -> None:
    """Call `work` on up to `threads` slices that together cover range(count)."""
    parts = min(threads, count)
    if parts <= 1:
        work(slice(count))
        return
    bounds = [count * part // parts for part in range(parts + 1)]
    own, *rest = itertools.starmap(slice, itertools.pairwise(bounds))
    futures = [_pool(os.getpid()).submit(work, part) for part in rest]
    try:
        work(own)
    finally:
        wait(futures)
    for future in futures:
        future.result()


@functools.cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child inherits the parent's pool without its threads."""
    return ThreadPoolExecutor(core_count(), thread_name_prefix="uttt")
