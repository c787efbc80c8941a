"""A child process that answers one line at a time, and cannot hang, flood or outlive us."""

import contextlib
import queue
import subprocess
import threading
from typing import IO

from uttt_agents.execution.processes import Child
from uttt_env.errors import ForfeitError

_LONGEST_LINE = 4096
_MOST_LINES = 1000  # blank ones included; a game needs 41


class LineProcess:
    def __init__(self, words: list[str]) -> None:
        self._child = Child(words, stderr=subprocess.DEVNULL, bufsize=0)
        self._process, self.close = self._child.process, self._child.close
        self._lines: queue.SimpleQueue[str | ForfeitError] = queue.SimpleQueue()
        threading.Thread(
            target=_read, args=(self._process.stdout, self._lines), daemon=True
        ).start()

    def ask(self, question: str, seconds: float) -> str:
        """Send `question` and return the next line that is not blank."""
        if not self._lines.empty():
            raise ForfeitError(f"wrote {self._next_line(0)[:40]!r} out of turn")
        assert self._process.stdin
        with contextlib.suppress(OSError):  # if it has gone, the reader says so
            self._process.stdin.write(question.encode())
        return self._next_line(seconds)

    def _next_line(self, seconds: float) -> str:
        try:
            line = self._lines.get(timeout=seconds)
        except queue.Empty:
            raise ForfeitError(f"no answer within {seconds:g} s") from None
        if isinstance(line, str):
            return line
        raise ForfeitError(self._child.ending() if line is _CLOSED else str(line))


_CLOSED = ForfeitError("closed its output")


def _read(output: IO[bytes], lines: "queue.SimpleQueue[str | ForfeitError]") -> None:
    with output:
        for _ in range(_MOST_LINES):
            line = output.readline(_LONGEST_LINE)
            if not line:
                lines.put(_CLOSED)
                return
            if len(line) == _LONGEST_LINE:
                break
            if text := line.decode("utf-8-sig", errors="replace").strip():
                lines.put(text)
        lines.put(ForfeitError("flooded its output"))
