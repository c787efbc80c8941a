"""Child processes that cannot outlive us, nor leave children of their own behind."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterator
from typing import Any, TextIO

from uttt_env.errors import AgentError

# Waits for the end of its input, which comes when we die, however that happens.
_GUARD = 'read _; kill -s KILL -- "-$0"'


class Child:
    """Runs `words` with pipes for input and output, until `close` or garbage collection."""

    def __init__(self, words: list[str], **options: Any) -> None:
        try:
            self.process = subprocess.Popen(
                words,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,  # so that its own children can be ended with it
                **options,
            )
        except OSError as error:
            raise AgentError(f"cannot run {words[0]!r}: {error.strerror}") from error
        guard = None
        if os.name == "posix":
            command = ["/bin/sh", "-c", _GUARD, str(self.process.pid)]
            silent: dict[str, Any] = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
            guard = subprocess.Popen(
                command, stdin=subprocess.PIPE, start_new_session=True, **silent
            )
        self.close = weakref.finalize(self, _end, os.getpid(), self.process, guard)

    def ending(self) -> str:
        """Why its output has ended."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = self.process.wait(0.5)
            if os.name == "posix" and status == -signal.SIGKILL:
                return "was killed, perhaps for lack of memory"
            return f"exited with status {status}"
        return "closed its output"


def python_calling(module: str, function: str) -> list[str]:
    """The command of a child that runs one of our functions."""
    # Not `-m`, with which a file in the current folder could stand in for one of our imports.
    code = f"import sys; del sys.path[0]; import {module} as module; module.{function}()"
    return [sys.executable, "-c", code]


def take_pipes() -> tuple[TextIO, TextIO]:
    """In a child: its input and output, which a user's `input` and `print` can no longer reach."""
    orders, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return orders, answers


@contextlib.contextmanager
def handling(signal_name: str, handler: Any) -> Iterator[None]:
    """A signal's handler for a block, if the system has that signal and this thread may set it."""
    number = getattr(signal, signal_name, None)
    if number is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, signal.SIG_DFL if before is None else before)


def _end(
    owner: int, process: "subprocess.Popen[bytes]", guard: "subprocess.Popen[bytes] | None"
) -> None:
    if os.getpid() != owner:
        return  # a forked copy of us
    if guard:
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    for each in filter(None, (guard, process)):
        each.kill()
        each.wait()
        assert each.stdin
        with contextlib.suppress(OSError):
            each.stdin.close()
