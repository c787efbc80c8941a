"""Render modes, and the running score that they show."""

import sys
import time
from collections import Counter, defaultdict
from typing import Any

from uttt_env.game import Game
from uttt_env.render.image import draw_image
from uttt_env.render.text import Screen, draw_frame, wants_colour
from uttt_env.rules import Result

RENDER_MODES = ("ansi", "human", "rgb_array")
FRAMES_PER_SECOND = 4
RENDER_METADATA: dict[str, Any] = {
    "render_modes": list(RENDER_MODES),
    "render_fps": FRAMES_PER_SECOND,
}


class Renderer:
    """Draws for one environment. `index` tells the games of a batch apart."""

    def __init__(self, mode: str | None) -> None:
        self.mode = mode
        self._scores: defaultdict[int, Counter[Result]] = defaultdict(Counter)
        self._screen = Screen()

    def count(self, result: Result, index: int = 0) -> None:
        self._scores[index][result] += 1

    def render(self, game: Game, index: int = 0) -> Any:
        if self.mode == "rgb_array":
            return draw_image(game)
        if self.mode == "ansi":
            return draw_frame(game, self._scores[index], wants_colour())
        if self.mode == "human":
            self._screen.show(game, self._scores[index])
            if sys.stdout.isatty():
                time.sleep(1 / FRAMES_PER_SECOND)
        return None
