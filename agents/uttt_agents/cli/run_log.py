"""The lines that a training command prints while it runs."""

import sys
import time
from collections.abc import Callable
from datetime import timedelta

from uttt_agents.cli.output import note
from uttt_agents.reporting import curves
from uttt_agents.storage.history import Row


class RunLog:
    """A line for each periodic evaluation. In a file, it also says what a progress bar would."""

    def __init__(self, move_bar: Callable[[float], None]) -> None:
        self._move_bar, self._has_bar = move_bar, sys.stderr.isatty()
        self._first: tuple[float, float] | None = None  # a resumed run does not begin at 0
        self._done, self.rows = 0.0, 0

    def show_progress(self, done: float) -> None:
        self._first, self._done = self._first or (time.monotonic(), done), done
        self._move_bar(done)

    def note_row(self, row: Row) -> None:
        self.rows += 1
        line = ", ".join(f"{column} {text}" for column, text in curves.headline(row).items())
        note(line if self._has_bar else f"{line}; {self._outlook()}")

    def _outlook(self) -> str:
        assert self._first
        began, done_before = self._first
        gained = self._done - done_before
        left = (time.monotonic() - began) * (1 - self._done) / gained if gained > 0 else 0
        return f"{int(100 * self._done)} % done, {timedelta(seconds=round(left))} left"
