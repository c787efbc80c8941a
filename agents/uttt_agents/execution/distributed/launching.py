"""The two ways to get workers: we start them on this machine, or torchrun does on several."""

import contextlib
import os
import pickle
import secrets
import signal
import socket
import sys
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from typing import Any

import cloudpickle
import psutil
import torch.distributed as dist

from uttt_agents.execution.distributed import Place
from uttt_agents.execution.distributed.group import Group
from uttt_agents.execution.distributed.link import NO_TIMEOUT, Link, poll_until_set
from uttt_agents.execution.processes import Child, python_calling, take_pipes
from uttt_agents.execution.seeding import own_process
from uttt_agents.execution.signals import handling
from uttt_env.errors import AgentError, OptionError, first_line

_LOOPBACK = "127.0.0.1"
_INTERFACE = "GLOO_SOCKET_IFNAME"  # without it, gloo listens on the address of the host's name
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@contextlib.contextmanager
def local_group(size: int, work: Callable[[Group], object]) -> Iterator[Group]:
    """For the length of a block, this process is the first worker, and new ones do `work`.

    They are not forked and do not run the caller's script, so `work` is sent by cloudpickle.
    """
    if size == 1:
        yield Group()
        return
    try:
        pickled = cloudpickle.dumps(work)
    except Exception as error:  # the user's object may hold anything
        raise AgentError(
            f"your module or agent cannot be sent to a worker: {first_line(error)}; name it as "
            "FILE.py:NAME, which each worker loads by itself, or use one worker"
        ) from error
    variables = os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    variables[_INTERFACE] = _loopback_interface()
    link = _ParentLink(store := _serving_store(), Place(0, size, 0, size))
    link.children = []
    with link.in_use(), contextlib.ExitStack() as ending:
        for _ in range(1, size):
            link.children.append(Child(python_calling(__name__, "serve"), env=variables))
            ending.callback(link.children[-1].close)
        for rank, child in enumerate(link.children, 1):
            order = store.port, Place(rank, size, rank, size), os.getpid(), pickled
            child.send(pickle.dumps(order))
        # Python runs a handler between gloo's operations, so that Ctrl-Z lets none time out.
        ending.enter_context(handling("SIGTSTP", lambda *_: psutil.Process().suspend()))
        ending.enter_context(handling("SIGURG", lambda *_: link.raise_any_failure()))
        yield Group(link)


def serve() -> None:
    """The life of a worker that `local_group` has started."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    orders, _ = take_pipes()
    port, place, parent, pickled = pickle.load(orders.buffer)
    link = _ChildLink(dist.TCPStore(_LOOPBACK, port, use_libuv=False), place)
    link.parent = psutil.Process(parent)
    with contextlib.suppress(BaseException), link.in_use(), own_process(place.rank):
        pickle.loads(pickled)(Group(link))
    os._exit(0)


def _serving_store() -> dist.TCPStore:
    """On our own socket, since torch's would listen on every address. Windows lacks libuv."""
    listener = socket.create_server((_LOOPBACK, 0))
    port, descriptor = listener.getsockname()[1], listener.detach()
    return dist.TCPStore(
        _LOOPBACK, port, is_master=True, master_listen_fd=descriptor, use_libuv=False
    )


def _loopback_interface() -> str:
    interfaces: dict[str, Any] = psutil.net_if_addrs()
    return next(name for name in interfaces if _LOOPBACK in (a.address for a in interfaces[name]))


class _ParentLink(Link):
    children: list[Child]

    def raise_any_failure(self) -> None:
        for rank, child in enumerate(self.children, 1):
            if child.process.poll():
                self.report(f"worker {rank} {child.ending()}")
        super().raise_any_failure()

    def _connect(self) -> Any:
        users, os.environ[_INTERFACE] = os.environ.get(_INTERFACE), _loopback_interface()
        try:
            return super()._connect()
        finally:
            del os.environ[_INTERFACE]
            os.environ.update({} if users is None else {_INTERFACE: users})


class _ChildLink(Link):
    """Has no timeout, since the parent ends it. It wakes a parent that hangs, except on Windows."""

    parent: psutil.Process

    def _run(self, begin: Callable[[], dist.Work], seconds: float) -> None:
        self._gloo.set_timeout(timedelta(seconds=NO_TIMEOUT))
        work, polls = begin(), 0
        while not work.is_completed():
            # The extra seconds let the parent time out first, if another child is the late one.
            if polls > seconds + 3 and sys.platform != "win32":
                self.report("worker 0 hangs")
                self.parent.send_signal(signal.SIGURG)
            try:
                work.wait(timedelta(seconds=1))
            except RuntimeError:
                polls += self.parent.status() != psutil.STATUS_STOPPED  # as after Ctrl-Z
        work.wait()  # raises any error


@contextlib.contextmanager
def torchrun_group(place: Place, has_own_gpu: bool) -> Iterator[Group]:
    store = dist.PrefixStore("uttt", next(dist.rendezvous("env://"))[0])
    link = Link(dist.PrefixStore(new_prefix(store, place), store), place, has_own_gpu)
    with link.in_use():
        yield Group(link)


def new_prefix(store: dist.Store, place: Place) -> str:
    """A key prefix for this attempt. The store outlives a restart, so its keys may be stale.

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
