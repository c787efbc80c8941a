"""Workers that torchrun has started, perhaps on several machines."""

import contextlib
import secrets
from collections.abc import Iterator, Mapping

import torch.distributed as dist

from uttt_agents.execution.distributed import Place
from uttt_agents.execution.distributed.group import Group
from uttt_agents.execution.distributed.link import Link, poll_until_set
from uttt_env.errors import OptionError


@contextlib.contextmanager
def torchrun_group(place: Place, has_own_gpu: bool) -> Iterator[Group]:
    store = dist.PrefixStore("uttt", next(dist.rendezvous("env://"))[0])
    link = Link(dist.PrefixStore(new_prefix(store, place), store), place, has_own_gpu)
    with link.in_use():
        yield Group(link)


def new_prefix(store: dist.Store, place: Place) -> str:
    """One that all workers share. The store outlives a restart, so any key in it may be stale.

    Each worker posts a random token, and the first worker answers that token with its own.
    """
    token, others = secrets.token_hex(8), range(1, place.size)
    if place.rank:
        store.set(f"asks/{place.rank}", token)
        poll_until_set(store, [f"answer/{token}"], lambda: None)
        prefix = store.get(f"answer/{token}").decode()
        store.set(f"{prefix}/knows/{place.rank}", "")
        return prefix

    def answer() -> None:
        for question in (f"asks/{rank}" for rank in others):
            if store.check([question]):
                store.set(f"answer/{store.get(question).decode()}", token)

    poll_until_set(store, [f"{token}/knows/{rank}" for rank in others], answer)
    return token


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
