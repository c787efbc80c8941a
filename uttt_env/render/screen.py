"""Showing frames: in place in a terminal or a notebook, and one after another elsewhere."""

import html
import os
import sys
import time
from typing import Any

from uttt_env.game import Game
from uttt_env.render.text import Score, draw_frame, wants_colour
from uttt_env.support.printing import fit_for_stdout, printable


class Screen:
    _height = 0  # the lines of a terminal that the next frame replaces
    _output: Any = None  # the place of the last frame in a notebook

    @property
    def colour(self) -> bool:
        return _in_terminal() and wants_colour()

    def show(self, game: Game, score: Score, caption: str = "") -> None:
        self.show_text(draw_frame(game, score, self.colour), caption)

    def show_text(self, frame: str, caption: str = "") -> None:
        if caption:
            frame = f"{printable(caption)}\n{frame}"
        frame = fit_for_stdout(frame)
        if _in_notebook():
            self._show_in_notebook(frame)
        elif _in_terminal():
            back_up = f"\x1b[{self._height}F\x1b[J" if self._height else "\n"
            # Wrapping is off meanwhile, because a wrapped line would spoil the count.
            print(f"{back_up}\x1b[?7l{frame}\x1b[?7h", end="", flush=True)
            self._height = frame.count("\n")
        else:
            print(frame, flush=True)

    def keep_frame(self) -> None:
        """Put a terminal's next frame below this one. A user may have printed there."""
        self._height = 0

    def pause(self, seconds: float) -> None:
        """Wait, if somebody is looking."""
        if sys.stdout.isatty() or _in_notebook():
            time.sleep(seconds)

    def wait_for_enter(self) -> None:
        if sys.stdin.readline() and sys.stdin.isatty():
            self._height += 1  # the terminal echoed a line

    def _show_in_notebook(self, frame: str) -> None:
        ipython = sys.modules["IPython"]
        shown = f'<pre style="line-height: 1.2">{html.escape(frame)}</pre>'
        bundle = {"text/plain": frame, "text/html": shown}
        cell = ipython.get_ipython().execution_count
        if self._output and self._output[0] == cell:
            self._output[1].update(bundle, raw=True)
        else:  # a frame belongs under the cell that is running
            self._output = cell, ipython.display.display(bundle, raw=True, display_id=True)


def _in_terminal() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb" and not _in_notebook()


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return bool(ipython) and hasattr(ipython.get_ipython(), "kernel")  # type: ignore[union-attr]
