"""Ctrl-C, SIGTERM and a closed terminal, which all end a command as an interrupt."""

import os
import signal
import threading
import traceback
from types import FrameType

# Called from C, where an exception is lost, or in LLVM's case ends in a crash.
_CALLBACKS = "__del__", "_raw_object_cache"
_RETRY_SECONDS = 0.02


def interrupt_on_signals() -> None:
    """Those that are ignored, as under nohup, stay so."""
    for name in "SIGINT", "SIGTERM", "SIGHUP":
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)


def _interrupt(number: int, frame: FrameType | None) -> None:
    callers = (each.f_code.co_name for each, _ in traceback.walk_stack(frame))
    if os.name == "posix" and any(name.startswith(_CALLBACKS) for name in callers):
        threading.Timer(_RETRY_SECONDS, os.kill, (os.getpid(), number)).start()
    else:
        raise KeyboardInterrupt
