"""`turned:K:AGENT`: the same agent, on a turned or mirrored board."""

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.state import CELLS
from uttt_env.engine.symmetries import ACTION_SOURCES, ACTION_TARGETS, turned_states
from uttt_env.errors import PartialForfeitError
from uttt_env.players.agent import Agent, Batch, Opinion
from uttt_env.players.make_agent import AgentLike, make_agent
from uttt_env.players.wrapper import Wrapper
from uttt_env.support import checks
from uttt_env.symmetry import COUNT


class Turned(Wrapper):
    """Plays as an agent would on the board under a symmetry, so it is exactly as strong.

    Args:
        agent, observation: As for `make_agent`.
        symmetry: From 0 to 7, as for `transform_actions`. The agent sees each position under it.

    >>> from uttt_agents import Turned
    >>> from uttt_env import Game
    >>> Turned("cpu", 0).choose(Game()), Turned("cpu", 4).choose(Game())
    (0, 8)
    """

    def __init__(self, agent: AgentLike, symmetry: int, observation: str = "planes") -> None:
        self.symmetry = checks.integer("the symmetry of turned", symmetry, 0, COUNT - 1)
        super().__init__(make_agent(agent, observation))
        self.name = f"turned:{self.symmetry}:{self.inner.name}"

    def act(self, batch: Batch) -> Array:
        try:
            return self._actions_back(super().act(self._seen(batch)))
        except PartialForfeitError as error:
            error.actions = self._actions_back(error.actions)
            raise

    def opinion(self, batch: Batch) -> Opinion:
        return self._opinion_back(super().opinion(self._seen(batch)))

    def act_with_opinion(self, batch: Batch) -> tuple[Array, Opinion]:
        actions, opinion = super().act_with_opinion(self._seen(batch))
        return self._actions_back(actions), self._opinion_back(opinion)

    def release(self, states: Array) -> None:
        super().release(turned_states(states, self.symmetry))

    def _seen(self, batch: Batch) -> Batch:
        return Batch(batch.rules, turned_states(batch.states, self.symmetry), batch.streams)

    def _actions_back(self, actions: Array) -> Array:
        """An answer that is no cell stays as it is, and so stays illegal."""
        is_a_cell = (actions >= 0) & (actions < CELLS)
        return np.where(is_a_cell, ACTION_SOURCES[self.symmetry, actions % CELLS], actions)

    def _opinion_back(self, opinion: Opinion) -> Opinion:
        return Opinion(opinion.probabilities[:, ACTION_TARGETS[self.symmetry]], opinion.values)


def turned_from_name(rest: str, observation: str) -> Agent:
    usage = "turned takes a symmetry from 0 to 7 and an agent, as in turned:3:cpu"
    parts = checks.matching("([0-7]):(.+)", rest, usage)
    return Turned(parts[2], int(parts[1]), observation)
