"""Workers on this machine: the caller's process is the first, and starts the others."""

import contextlib
import os
import pickle
import signal
import socket
import sys
from collections.abc import Callable, Iterator

import cloudpickle
import psutil
import torch.distributed as dist

from uttt_agents.execution.distributed.group import Group
from uttt_agents.execution.distributed.link import Link
from uttt_agents.execution.distributed.place import Place
from uttt_agents.execution.distributed.watchdog import Watchdog
from uttt_agents.execution.processes import Child, python_calling, take_pipes
from uttt_agents.execution.seeding import own_process
from uttt_agents.execution.signals import handling
from uttt_env.errors import WorkerError

_LOOPBACK = "127.0.0.1"
_WINDOWS = sys.platform == "win32"
_WAKING_SIGNAL = "SIGURG"  # gets a first worker out of the code in which it hangs; not on Windows
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@contextlib.contextmanager
def local_group(size: int, work: Callable[[Group], object]) -> Iterator[Group]:
    """For the length of a block, `size - 1` new processes do `work`.

    They are not forked and do not run the caller's script, so `work` is sent by cloudpickle.
    """
    if size == 1:
        yield Group()
        return
    pickled = cloudpickle.dumps(work)
    variables = os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    with contextlib.ExitStack() as ending:
        store = _serving_store()
        watchdog = _Parent(store, Place(0, size, 0, size))
        link = Link(watchdog, _LOOPBACK)
        # Last, as gloo waits until the others have ended. On Windows it does not notice that.
        ending.push(
            lambda failure, *_: link.abandon() if failure and _WINDOWS else link.backends.clear()
        )
        for _ in range(1, size):
            watchdog.children.append(Child(python_calling(__name__, "serve"), env=variables))
            ending.callback(watchdog.children[-1].close)
        for rank, child in enumerate(watchdog.children, 1):
            assert child.process.stdin
            with contextlib.suppress(OSError):  # if it has ended, the watchdog says so
                order = store.port, Place(rank, size, rank, size), os.getpid(), pickled
                pickle.dump(order, child.process.stdin)
                child.process.stdin.flush()
        with handling(_WAKING_SIGNAL, lambda *_: watchdog.check()):
            yield Group(link)


def serve() -> None:
    """The life of a worker that `local_group` has started."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    orders, _ = take_pipes()
    port, place, parent, pickled = pickle.load(orders.buffer)
    store = dist.TCPStore(_LOOPBACK, port, use_libuv=False)
    watchdog = _Child(store, place, psutil.Process(parent))
    with contextlib.suppress(BaseException), watchdog.reporting(), own_process(place.rank):
        pickle.loads(pickled)(Group(Link(watchdog, _LOOPBACK)))
    os._exit(0)


def _serving_store() -> dist.TCPStore:
    """On a socket of ours, because its own would listen on every address. Windows lacks libuv."""
    listener = socket.create_server((_LOOPBACK, 0))
    port, descriptor = listener.getsockname()[1], listener.detach()
    return dist.TCPStore(
        _LOOPBACK, port, is_master=True, master_listen_fd=descriptor, use_libuv=False
    )


class _Parent(Watchdog):
    def __init__(self, store: dist.Store, place: Place) -> None:
        super().__init__(store, place)
        self.children: list[Child] = []

    def ending(self) -> str | None:
        for rank, child in enumerate(self.children, 1):
            if child.process.poll():
                return f"worker {rank} {child.ending()}"
        return None


class _Child(Watchdog):
    def __init__(self, store: dist.Store, place: Place, parent: psutil.Process) -> None:
        super().__init__(store, place)
        self._parent = parent

    def is_excused(self) -> bool:
        return bool(self._parent.status() == psutil.STATUS_STOPPED)  # as by Ctrl-Z

    def give_up(self, late_ranks: list[int], seconds: float) -> WorkerError:
        error = super().give_up(late_ranks, seconds)
        if 0 in late_ranks and hasattr(signal, _WAKING_SIGNAL):
            self._parent.send_signal(getattr(signal, _WAKING_SIGNAL))
        return error
