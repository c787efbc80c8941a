"""The baseline opponents: the CPU, random play and the line builder."""

from collections.abc import Callable

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine import baselines
from uttt_env.games import Games
from uttt_env.players.agent import Agent, Batch
from uttt_env.rules import Rules


class Baseline(Agent):
    """An opponent that the compiled step runs by itself."""

    def __init__(self, name: str, code: int) -> None:
        self.name = name
        self.code = code

    def act(self, batch: Batch) -> Array:
        actions = np.empty(len(batch), np.int64)
        baselines.baseline_moves(self.code, batch.states, batch.streams, actions)
        return actions


class FirstOpenLine(Baseline):
    """The CPU: the first empty cell of the first playable board, both in reading order.

    Reports call it by `name`.
    """

    def __init__(self, name: str = "first-open-line") -> None:
        super().__init__(name, baselines.FIRST_OPEN_LINE)


class RandomAgent(Baseline):
    """A uniformly random legal move. Reports call it by `name`."""

    def __init__(self, name: str = "random") -> None:
        super().__init__(name, baselines.RANDOM)


class LineBuilder(Baseline):
    """Fills the first line of the first playable board that holds no opposing mark.

    Reports call it by `name`.
    """

    def __init__(self, name: str = "line-builder") -> None:
        super().__init__(name, baselines.LINE_BUILDER)


BASELINES: dict[str, Callable[[str], Agent]] = {
    "cpu": FirstOpenLine,
    "first-open-line": FirstOpenLine,
    "random": RandomAgent,
    "line-builder": LineBuilder,
}


def random_positions(rules: Rules, games: int) -> Array:
    """The rows of every position of that many random games, which are always the same ones."""
    going, states = Games(games, rules, random_opening=1, seed=0), []
    while len(going):
        states.append(going.states)
        going = going[~going.play(RandomAgent().choose_each(going))[1]]
    return np.concatenate(states)
