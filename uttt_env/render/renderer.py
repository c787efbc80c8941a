"""Render modes, and the running score that they show."""

import functools
from collections import Counter, defaultdict
from typing import Any

from uttt_env.arrays import Array
from uttt_env.game import Game
from uttt_env.render.image import draw_image
from uttt_env.render.screen import Screen
from uttt_env.render.text import draw_frame, wants_colour
from uttt_env.rules import Result

RENDER_MODES = ("ansi", "human", "rgb_array")
# Gymnasium's own collect a frame a step, and so skip the position after the agent's move.
LIST_MODES = ("ansi_list", "rgb_array_list")
FRAMES_PER_SECOND = 4
RENDER_METADATA = {"render_modes": list(RENDER_MODES), "render_fps": FRAMES_PER_SECOND}
GYMNASIUM_METADATA = RENDER_METADATA | {"render_modes": [*RENDER_MODES, *LIST_MODES]}


class Renderer:
    """Draws for one environment. `index` tells the games of a batch apart."""

    _last_shown: tuple[list[int], Counter[Result]] | None = None  # its moves and its score

    def __init__(self, mode: str | None) -> None:
        self.mode = mode
        self._scores: defaultdict[int, Counter[Result]] = defaultdict(Counter)
        self._screen = Screen()

    @functools.cached_property
    def _listed(self) -> Counter[int]:
        """How many frames of each game the list modes have handed out."""
        return Counter()

    def start_anew(self, games: Array) -> None:
        for index in games.tolist():
            self._listed.pop(index, None)

    def count(self, result: Result, index: int = 0) -> None:
        self._scores[index][result] += 1

    def render(self, game: Game, index: int = 0) -> Any:
        if self.mode == "rgb_array":
            return draw_image(game)
        if self.mode == "ansi":
            return draw_frame(game, self._scores[index], wants_colour())
        if self.mode in LIST_MODES:
            return self._new_frames(game, index)
        if self.mode == "human":
            self._show(game, self._scores[index])
        return None

    def _new_frames(self, game: Game, index: int) -> list[Any]:
        """A frame for each position of the game since the last call."""
        positions = game.history()
        if game.forfeit_reason is not None:
            positions.insert(-1, game.at(len(game.moves)))
        new, self._listed[index] = positions[self._listed[index] :], len(positions)
        if self.mode == "rgb_array_list":
            return [draw_image(position) for position in new]
        score = self._scores[index]
        earlier = score - Counter([game.result] if game.result else [])
        return [draw_frame(each, score if each.result else earlier, wants_colour()) for each in new]

    def _show(self, game: Game, score: Counter[Result]) -> None:
        frames, moves = [(game, score)], game.moves
        if self._last_shown and len(moves) >= 2 and moves[:-2] == self._last_shown[0]:
            # A step is two moves, and the agent's gets a frame of its own.
            frames.insert(0, (game.at(len(moves) - 1), self._last_shown[1]))
        self._screen.keep_frame()
        for frame in frames:
            self._screen.show(*frame)
            self._screen.pause(1 / FRAMES_PER_SECOND)
        self._last_shown = moves, score.copy()
