"""Workers that torchrun has started, perhaps on several machines."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Mapping

import torch.distributed as dist

from uttt_agents.execution.distributed.group import Group
from uttt_agents.execution.distributed.link import Link
from uttt_agents.execution.distributed.place import Place
from uttt_agents.execution.distributed.watchdog import Watchdog
from uttt_env.errors import OptionError

_runs = itertools.count()  # of this process, since a script may train several times


@contextlib.contextmanager
def torchrun_group(place: Place, has_own_gpu: bool) -> Iterator[Group]:
    store, _, _ = next(dist.rendezvous("env://"))
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT")
    watchdog = Watchdog(dist.PrefixStore(f"uttt/{attempt}/{next(_runs)}", store), place)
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
