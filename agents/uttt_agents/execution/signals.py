"""Ctrl-C, SIGTERM and a closed terminal, which all end a job as an interrupt."""

import contextlib
import os
import signal
import threading
import traceback
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

# Called from C, where an exception is lost, or in LLVM's case ends in a crash.
_CALLBACKS = "__del__", "_raw_object_cache"
# Of `threading`, where an exception leaves a lock held, or has it released twice.
_LOCKING = "__enter__", "__exit__", "_release_save", "_acquire_restore"
_RETRY_SECONDS = 0.02
_FATAL = "SIGTERM", "SIGHUP", "SIGBREAK"


def interrupt_on_signals() -> None:
    """Make the signals raise `KeyboardInterrupt`, except those that nohup or a shell ignores."""
    for name in "SIGINT", *_FATAL:
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)


@contextlib.contextmanager
def interrupting_before_death() -> Iterator[None]:
    """A signal that would end a user's process first interrupts the block, so that it can save."""
    received = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        received.append(number)
        _interrupt(number, frame)

    try:
        with contextlib.ExitStack() as handlers:
            for name in filter(lambda name: hasattr(signal, name), _FATAL):
                if signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
                    handlers.enter_context(handling(name, interrupt))
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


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


def _interrupt(number: int, frame: FrameType | None) -> None:
    callers = (each.f_code for each, _ in traceback.walk_stack(frame))
    if not any(map(_is_delicate, callers)):
        raise KeyboardInterrupt
    threading.Timer(_RETRY_SECONDS, _send_again, [number]).start()


def _send_again(number: int) -> None:
    if os.name == "nt":  # where os.kill would end the process
        signal.raise_signal(number)
    else:
        os.kill(os.getpid(), number)


def _is_delicate(code: CodeType) -> bool:
    is_locking = code.co_filename == threading.__file__ and code.co_name in _LOCKING
    return is_locking or code.co_name.startswith(_CALLBACKS)
