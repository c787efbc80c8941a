"""The baselines, and adapters that make an agent of a function or a Stable-Baselines3 model."""

import inspect
from collections.abc import Callable
from typing import Any, SupportsIndex

import numpy as np

from uttt_env import checks
from uttt_env.agent import Agent, Batch
from uttt_env.arrays import Array
from uttt_env.engine import baselines
from uttt_env.engine.state import CELLS
from uttt_env.errors import AgentError
from uttt_env.spaces import OBSERVATION_KINDS, ObservationKind, observation_space, pick, rules_of

Policy = Callable[[Any, Array], SupportsIndex]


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
    """The CPU: the first empty cell of the first playable board, both in reading order."""

    def __init__(self, name: str = "first-open-line") -> None:
        super().__init__(name, baselines.FIRST_OPEN_LINE)


class RandomAgent(Baseline):
    """A uniformly random legal move."""

    def __init__(self, name: str = "random") -> None:
        super().__init__(name, baselines.RANDOM)


class LineBuilder(Baseline):
    """Fills the first line of the first playable board that holds no opposing mark."""

    def __init__(self, name: str = "line-builder") -> None:
        super().__init__(name, baselines.LINE_BUILDER)


class FunctionAgent(Agent):
    """Calls `policy(observation, mask)` once for each game. The mask is boolean."""

    def __init__(self, policy: Policy, observation: ObservationKind = "planes") -> None:
        self.name = getattr(policy, "__name__", type(policy).__name__)
        self.policy = policy
        self.observation = observation

    def act(self, batch: Batch) -> list[int]:
        observations, masks = batch.observe(self.observation)
        return [self._answer(pick(observations, game), masks[game]) for game in range(len(batch))]

    def _answer(self, observation: Any, mask: Array) -> int:
        answer = self.policy(observation, mask)
        action = checks.as_int(answer)
        if action is None:
            raise AgentError(f"agent {self.name!r} answered {answer!r}, not an integer action")
        return action


class ModelAgent(Agent):
    """Plays an SB3 model's most likely move, with one forward pass for the whole batch."""

    def __init__(self, model: Any, name: str | None = None) -> None:
        self.name = name or type(model).__name__
        self.model = model
        self.observation = self._observation_kind()
        self._takes_masks = "action_masks" in inspect.signature(model.predict).parameters
        self.rules = rules_of(model.action_space)

    def act(self, batch: Batch) -> Array:
        observations, masks = batch.observe(self.observation)
        masking = {"action_masks": masks} if self._takes_masks else {}
        return np.asarray(self.model.predict(observations, deterministic=True, **masking)[0])

    def _observation_kind(self) -> ObservationKind:
        space = getattr(self.model, "observation_space", None)
        if space is not None and getattr(self.model.action_space, "n", None) == CELLS:
            for kind in OBSERVATION_KINDS:
                ours = observation_space(kind)
                if space == ours or (kind != "dict" and space.shape == ours.shape):
                    return kind
        raise AgentError(
            f"model {self.name!r} was not trained on this environment: it needs 81 actions "
            f"and a planes, flat or dict observation, but observes {space}"
        )
