"""Workers that torchrun has started, perhaps on several machines."""

import contextlib
import secrets
import time
from collections.abc import Iterator, Mapping

import torch.distributed as dist

from uttt_agents.execution.distributed.group import Group
from uttt_agents.execution.distributed.link import Link
from uttt_agents.execution.distributed.place import Place
from uttt_agents.execution.distributed.watchdog import LOOK_SECONDS, Watchdog
from uttt_env.errors import OptionError, WorkerError


@contextlib.contextmanager
def torchrun_group(place: Place, has_own_gpu: bool) -> Iterator[Group]:
    store, _, _ = next(dist.rendezvous("env://"))
    ours = dist.PrefixStore("uttt", store)
    watchdog = Watchdog(dist.PrefixStore(new_prefix(ours, place), ours), place)
    link = Link(watchdog, has_own_gpu=has_own_gpu)
    try:
        with watchdog.reporting():
            yield Group(link)
    except BaseException:
        link.abandon()  # another worker may hang
        raise
    if "nccl" in link.backends:
        link.backends["nccl"].shutdown()
    link.backends.clear()


def new_prefix(store: dist.Store, place: Place) -> str:
    """One that all workers share. The store outlives a restart, so any key in it may be stale.

    Each worker posts a random token, and the first one answers that token with its own.
    """
    token = secrets.token_hex(8)
    if place.rank:
        store.set(f"asks/{place.rank}", token)
        for _ in _until_set(store, [f"answer/{token}"]):
            pass
        prefix = store.get(f"answer/{token}").decode()
        store.set(f"{prefix}/knows/{place.rank}", "")
        return prefix
    others = range(1, place.size)
    for _ in _until_set(store, [f"{token}/knows/{rank}" for rank in others]):
        for question in (f"asks/{rank}" for rank in others):
            if store.check([question]):
                store.set(f"answer/{store.get(question).decode()}", token)
    return token


def _until_set(store: dist.Store, keys: list[str]) -> Iterator[None]:
    """Polls, because the store's own wait is deaf to Ctrl-C."""
    deadline = time.monotonic() + Watchdog.loading_seconds
    while not store.check(keys):
        if time.monotonic() > deadline:
            raise WorkerError(f"a worker has not started within {Watchdog.loading_seconds:.0f} s")
        yield
        time.sleep(LOOK_SECONDS)


def check_agreement(group: Group, facts: Mapping[str, str]) -> None:
    """Refuse to go on unless every worker gives the same `facts`."""
    first, *others = group.from_each(dict(facts))
    for rank, other in enumerate(others, 1):
        for name in first | other:
            if first.get(name) != other.get(name):
                raise OptionError(
                    f"the nodes differ in {name}: worker 0 has {first.get(name)}, and worker "
                    f"{rank} has {other.get(name)}; run the same command and versions on each"
                )
