"""Child processes that cannot outlive us, nor leave children of their own behind."""

import contextlib
import ctypes
import os
import queue
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from typing import IO, Any, TextIO

from uttt_env.errors import AgentError, ForfeitError
from uttt_env.support.threads import stop_if_given_up

Started = tuple["subprocess.Popen[bytes]", Callable[[], object]]

if sys.platform == "win32":
    from ctypes import wintypes

    _CREATE_SUSPENDED, _EXTENDED_LIMITS, _KILL_ON_JOB_CLOSE = 0x4, 9, 0x2000
    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.CreateJobObjectW.restype = wintypes.HANDLE

    class _Limits(ctypes.Structure):
        """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of 144 bytes on 64-bit Windows."""

        _fields_ = (
            ("time_limits", ctypes.c_int64 * 2),
            ("flags", wintypes.DWORD),
            ("other_limits", ctypes.c_int64 * 15),
        )

    def start_tree(words: list[str], **options: Any) -> Started:
        """The process, and a function that kills it with its descendants.

        They are in a job object, which Windows kills when our handle to it closes.
        """
        # Suspended, so that it starts nothing outside the job. In its own group, it gets no Ctrl-C.
        flags = _CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP
        process = subprocess.Popen(words, creationflags=flags, **options)
        handle = wintypes.HANDLE(process._handle)  # type: ignore[attr-defined]
        job = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
        limits = _Limits(flags=_KILL_ON_JOB_CLOSE)
        size = ctypes.sizeof(limits)
        if not (
            _kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, ctypes.byref(limits), size)
            and _kernel.AssignProcessToJobObject(job, handle)
        ):
            process.kill()
            raise ctypes.WinError(ctypes.get_last_error())
        ctypes.WinDLL("ntdll").NtResumeProcess(handle)  # Popen keeps no handle to the thread
        return process, lambda: _kernel.CloseHandle(job)

else:
    # Waits for the end of its input, which comes when we die, however that happens.
    _GUARD = 'read _; kill -s KILL -- "-$0"'

    def start_tree(words: list[str], **options: Any) -> Started:
        """The process, and a function that kills it with its descendants.

        They are in a process group, which a shell that guards it kills if we cannot.
        """
        process = subprocess.Popen(words, start_new_session=True, **options)
        guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, str(process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

        def kill() -> None:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            with guard:
                guard.kill()

        return process, kill


Reader = Callable[[IO[bytes]], Iterable[str]]
_POLL_SECONDS = 0.2


class Child:
    """Runs `words` with pipes for input and output, until `close` or garbage collection."""

    def __init__(self, words: list[str], **options: Any) -> None:
        try:
            self.process, kill = start_tree(
                words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options
            )
        except OSError as error:
            raise AgentError(f"cannot run {words[0]!r}: {error.strerror}") from error
        self.close = weakref.finalize(self, _end, os.getpid(), self.process, kill)

    def send(self, data: bytes) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError):  # a child that has ended is noticed later
            self.process.stdin.write(data)
            self.process.stdin.flush()

    def ending(self) -> str:
        """Why its output has ended."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = self.process.wait(0.5)
            if sys.platform != "win32" and status == -signal.SIGKILL:
                return "was killed, perhaps for lack of memory"
            return f"exited with status {status}"
        return "closed its output"


class AnsweringChild(Child):
    """A child that answers in lines. One that is late or has ended forfeits.

    `read` splits its output into those lines, and may raise `ForfeitError` too.
    """

    def __init__(self, words: list[str], read: Reader, **options: Any) -> None:
        super().__init__(words, **options)
        self.lines: queue.SimpleQueue[str | ForfeitError | None] = queue.SimpleQueue()
        arguments = self.process.stdout, read, self.lines.put
        threading.Thread(target=_forward, args=arguments, daemon=True).start()

    def receive(self, seconds: float, grace: float = 0) -> str:
        deadline = time.monotonic() + seconds + grace
        while (left := deadline - time.monotonic()) > 0:
            stop_if_given_up()
            with contextlib.suppress(queue.Empty):
                if isinstance(line := self.lines.get(timeout=min(left, _POLL_SECONDS)), str):
                    return line
                raise line or ForfeitError(self.ending())
        raise ForfeitError(f"no answer within {seconds:g} s")


def _forward(output: IO[bytes], read: Reader, put: Callable[[object], None]) -> None:
    with output:
        try:
            for line in read(output):
                put(line)
        except ForfeitError as error:
            put(error)
    put(None)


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


def _end(owner: int, process: "subprocess.Popen[bytes]", kill_tree: Callable[[], object]) -> None:
    if os.getpid() != owner:
        return  # a forked copy of us
    kill_tree()
    process.wait()
    assert process.stdin
    with contextlib.suppress(OSError):
        process.stdin.close()
