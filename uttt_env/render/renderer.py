"""Render modes, and the running score that they show."""

from collections import Counter, defaultdict
from typing import Any

from uttt_env.game import Game
from uttt_env.render.image import draw_image
from uttt_env.render.screen import Screen
from uttt_env.render.text import draw_frame, wants_colour
from uttt_env.rules import Result

RENDER_MODES = ("ansi", "human", "rgb_array")
FRAMES_PER_SECOND = 4
RENDER_METADATA: dict[str, Any] = {
    "render_modes": list(RENDER_MODES),
    "render_fps": FRAMES_PER_SECOND,
}


class Renderer:
    """Draws for one environment. `index` tells the games of a batch apart."""

    _last_shown: tuple[list[int], Counter[Result]] | None = None  # its moves and its score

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
            self._show(game, self._scores[index])
        return None

    def _show(self, game: Game, score: Counter[Result]) -> None:
        frames, moves = [(game, score)], game.moves
        if self._last_shown and len(moves) >= 2 and moves[:-2] == self._last_shown[0]:
            # A step is two moves, and the agent's gets a frame of its own.
            frames.insert(0, (game.at(len(moves) - 1), self._last_shown[1]))
        for frame in frames:
            self._screen.show(*frame)
            self._screen.pause(1 / FRAMES_PER_SECOND)
        self._last_shown = moves, score.copy()
