"""`sample:`, `legal:` and `noisy:`: other ways to choose among an agent's moves."""

import contextlib

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.chance import draw_uniform
from uttt_env.errors import OptionError, PartialForfeitError
from uttt_env.players.agent import Agent, Batch, Opinion, with_opinion
from uttt_env.players.baselines import RandomAgent
from uttt_env.players.make_agent import AgentLike, make_agent
from uttt_env.players.wrapper import Wrapper
from uttt_env.support import checks


class Legal(Wrapper):
    """An agent's likeliest legal move, for a model that was trained without masks.

    `agent` and `observation` are as for `make_agent`.
    """

    def __init__(self, agent: AgentLike, observation: str = "planes") -> None:
        super().__init__(with_opinion(make_agent(agent, observation)))
        self.name = f"legal:{self.inner.name}"

    def act(self, batch: Batch) -> Array:
        return Legal.act_with_opinion(self, batch)[0]

    def act_with_opinion(self, batch: Batch) -> tuple[Array, Opinion]:
        opinion = self.opinion(batch)
        return np.asarray(opinion.probabilities.argmax(axis=1)), opinion


class Sampling(Wrapper):
    """A draw from an agent's policy, with the caller's seed.

    `agent` and `observation` are as for `make_agent`.
    """

    def __init__(self, agent: AgentLike, observation: str = "planes") -> None:
        super().__init__(with_opinion(make_agent(agent, observation)))
        self.name = f"sample:{self.inner.name}"

    def act(self, batch: Batch) -> Array:
        return Sampling.act_with_opinion(self, batch)[0]

    def act_with_opinion(self, batch: Batch) -> tuple[Array, Opinion]:
        opinion = self.opinion(batch)
        cumulative = opinion.probabilities.cumsum(axis=1)
        thresholds = draws_for(batch) * cumulative[:, -1]
        return np.asarray((cumulative <= thresholds[:, None]).sum(axis=1)), opinion


class Noisy(Wrapper):
    """A random legal move with the probability `chance`, and otherwise an agent's.

    `agent` and `observation` are as for `make_agent`.
    """

    def __init__(self, agent: AgentLike, chance: float, observation: str = "planes") -> None:
        self.chance = checks.number("the chance of noisy", chance, 0, 1)
        super().__init__(make_agent(agent, observation))
        self.name = f"noisy:{chance:g}:{self.inner.name}"
        if not self.takes_openings:
            raise OptionError(
                f"{self.inner.name} tracks its own moves, so noisy cannot change them"
            )

    def act(self, batch: Batch) -> Array:
        by_chance, random_moves = self._noise(batch)
        try:
            return np.where(by_chance, random_moves, super().act(batch))
        except PartialForfeitError as error:
            error.actions = np.where(by_chance, random_moves, error.actions)
            raise

    def opinion(self, batch: Batch) -> Opinion:
        return self._blurred(super().opinion(batch), batch)

    def act_with_opinion(self, batch: Batch) -> tuple[Array, Opinion]:
        by_chance, random_moves = self._noise(batch)
        actions, opinion = super().act_with_opinion(batch)
        return np.where(by_chance, random_moves, actions), self._blurred(opinion, batch)

    def _noise(self, batch: Batch) -> tuple[Array, Array]:
        """Which games get a random move, and one for each game."""
        return draws_for(batch) < self.chance, RandomAgent().act(batch)

    def _blurred(self, opinion: Opinion, batch: Batch) -> Opinion:
        (probabilities, values), masks = opinion, batch.observe()[1]
        uniform = masks / masks.sum(axis=1, keepdims=True)
        return Opinion((1 - self.chance) * probabilities + self.chance * uniform, values)


def noisy_from_name(rest: str, observation: str) -> Agent:
    text, _, name = rest.partition(":")
    chance = None
    with contextlib.suppress(ValueError):
        chance = float(text)
    if chance is None or not name:
        raise OptionError(f"noisy takes a chance and an agent, as in noisy:0.2:cpu, not {rest!r}")
    return Noisy(name, chance, observation)


def draws_for(batch: Batch) -> Array:
    draws = np.empty(len(batch))
    draw_uniform(batch.streams, draws)
    return draws
