"""Child processes that cannot outlive us, nor leave children of their own behind."""

import contextlib
import os
import signal
import subprocess
import weakref
from typing import Any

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
            return f"exited with status {self.process.wait(0.5)}"
        return "closed its output"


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
