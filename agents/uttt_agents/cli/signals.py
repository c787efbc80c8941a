"""Ctrl-C, SIGTERM and a closed terminal, which all end a command as an interrupt."""

import os
import signal
import threading
import traceback
from types import CodeType, FrameType

# Called from C, where an exception is lost, or in LLVM's case ends in a crash.
_CALLBACKS = "__del__", "_raw_object_cache"
# Of `threading`, where an exception leaves a lock held, or has it released twice.
_LOCKING = "__enter__", "__exit__", "_release_save", "_acquire_restore"
_RETRY_SECONDS = 0.02


def interrupt_on_signals() -> None:
    """Those that are ignored, as under nohup, stay so."""
    for name in "SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK":
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)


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
