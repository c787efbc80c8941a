"""What differs on Windows: the tests that cannot run there, and how to see and stop a process."""

import functools
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from support import UTTT
from uttt_agents.codingame.bot import split_command

ON_WINDOWS = sys.platform == "win32"
only_on_windows = pytest.mark.skipif(not ON_WINDOWS, reason="only Windows has this")

# Wine has no console, so this does what Windows does at Ctrl-C: it signals from another thread.
_WITH_CTRL_C = """
import os, signal, threading, time
from uttt_agents.cli import main

def press():
    while not os.path.exists("ctrl-c"):
        time.sleep(0.05)
    signal.raise_signal(signal.SIGINT)

threading.Thread(target=press, daemon=True).start()
main()
"""


def windows_lacks(what):
    return pytest.mark.skipif(ON_WINDOWS, reason=f"Windows has no {what}")


def wine_lacks(what):
    return pytest.mark.skipif(ON_WINDOWS, reason=f"Wine 8 has no {what}")


needs_rust = wine_lacks("bcryptprimitives.dll, which extensions in Rust import")


class Command(subprocess.Popen):
    """`uttt` in a process of its own, whose standard error is kept."""

    def __init__(self, *arguments):
        program = [sys.executable, "-c", _WITH_CTRL_C] if ON_WINDOWS else UTTT
        # A background job, as in CI, would inherit an ignored SIGINT.
        listen = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        super().__init__(
            [*program, *map(str, arguments)],
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=None if ON_WINDOWS else listen,
        )

    def stop(self, signal_name):
        """On Windows, any signal but SIGKILL stands for Ctrl-C."""
        if signal_name == "SIGKILL":
            self.kill()
        elif ON_WINDOWS:
            Path("ctrl-c").touch()
        else:
            self.send_signal(getattr(signal, signal_name))


def native(text):
    """With the system's separator in its paths."""
    return text.replace("/", os.sep)


def words_of(command_line):
    """As the system's shell reads them. To cmd.exe, a single quote is a plain character."""
    if ON_WINDOWS:
        return [word.replace("\0", "'") for word in split_command(command_line.replace("'", "\0"))]
    return shlex.split(command_line)


def still_running():
    """Those of the processes that have left a file `ID.pid`."""

    def is_alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [path.stem for path in Path().glob("*.pid") if is_alive(int(path.stem))]
