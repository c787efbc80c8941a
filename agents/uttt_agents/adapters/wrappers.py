"""Agents made of another: `sample:`, `legal:` and `noisy:`."""

import contextlib

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.chance import draw_uniform
from uttt_env.errors import OptionError, PartialForfeitError
from uttt_env.players.agent import (
    Agent,
    Batch,
    Opinion,
    checked_answers,
    checked_opinion,
    with_opinion,
)
from uttt_env.players.basic_agents import RandomAgent
from uttt_env.players.opponents import AgentLike, make_agent
from uttt_env.rules import Rules
from uttt_env.support import checks


class Wrapper(Agent):
    """Does all that `inner` does, until a subclass says otherwise."""

    def __init__(self, inner: Agent) -> None:
        self.inner = inner
        self.rules, self.caveats = inner.rules, inner.caveats
        self.one_game_at_a_time, self.takes_openings = (
            inner.one_game_at_a_time,
            inner.takes_openings,
        )
        self.can_forfeit = inner.can_forfeit

    def act(self, batch: Batch) -> Array:
        return checked_answers(self.inner, batch)

    def opinion(self, batch: Batch) -> Opinion:
        return checked_opinion(self.inner, batch)

    @property
    def has_opinion(self) -> bool:
        return self.inner.has_opinion

    def prepare(self, rules: Rules) -> None:
        self.inner.prepare(rules)

    def release(self, states: Array) -> None:
        self.inner.release(states)


class Legal(Wrapper):
    """The likeliest legal move, for a model that was trained without masks."""

    def __init__(self, agent: AgentLike, observation: str = "planes") -> None:
        super().__init__(with_opinion(make_agent(agent, observation)))
        self.name = f"legal:{self.inner.name}"

    def act(self, batch: Batch) -> Array:
        return np.asarray(self.opinion(batch).probabilities.argmax(axis=1))


class Sampling(Wrapper):
    """A draw from the agent's probabilities, with the caller's seed."""

    def __init__(self, agent: AgentLike, observation: str = "planes") -> None:
        super().__init__(with_opinion(make_agent(agent, observation)))
        self.name = f"sample:{self.inner.name}"

    def act(self, batch: Batch) -> Array:
        cumulative = self.opinion(batch).probabilities.cumsum(axis=1)
        thresholds = _draws(batch) * cumulative[:, -1]
        return np.asarray((cumulative <= thresholds[:, None]).sum(axis=1))


class Noisy(Wrapper):
    """A random legal move with the probability `chance`, and otherwise the agent's."""

    def __init__(self, agent: AgentLike, chance: float, observation: str = "planes") -> None:
        self.chance = checks.number("the chance of noisy", chance, 0, 1)
        super().__init__(make_agent(agent, observation))
        self.name = f"noisy:{chance:g}:{self.inner.name}"
        if not self.takes_openings:
            raise OptionError(
                f"{self.inner.name} tracks its own moves, so noisy cannot change them"
            )

    def act(self, batch: Batch) -> Array:
        by_chance, random_moves = _draws(batch) < self.chance, RandomAgent().act(batch)
        try:
            return np.where(by_chance, random_moves, super().act(batch))
        except PartialForfeitError as error:
            error.actions = np.where(by_chance, random_moves, error.actions)
            raise

    def opinion(self, batch: Batch) -> Opinion:
        (probabilities, values), masks = super().opinion(batch), batch.observe()[1]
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


def _draws(batch: Batch) -> Array:
    draws = np.empty(len(batch))
    draw_uniform(batch.streams, draws)
    return draws
