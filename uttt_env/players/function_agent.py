"""A function `f(observation, mask)` as an agent."""

import inspect
from collections.abc import Callable
from typing import Any, SupportsIndex

from uttt_env.arrays import Array
from uttt_env.errors import AgentError
from uttt_env.players.agent import Agent, Batch
from uttt_env.spaces import ObservationKind, pick
from uttt_env.support import checks

Policy = Callable[[Any, Array], SupportsIndex]


class FunctionAgent(Agent):
    """Calls `policy(observation, mask)` once for each game. The mask is boolean."""

    def __init__(self, policy: Policy, observation: ObservationKind = "planes") -> None:
        self.name = getattr(policy, "__name__", type(policy).__name__)
        self.policy = policy
        self.observation = observation
        if not takes(policy, 2):
            taken = inspect.signature(policy)
            raise AgentError(f"agent {self.name!r} must take (observation, mask), not {taken}")

    def act(self, batch: Batch) -> list[int]:
        observations, masks = batch.observe(self.observation)
        return [self._answer(pick(observations, game), masks[game]) for game in range(len(batch))]

    def _answer(self, observation: Any, mask: Array) -> int:
        answer = self.policy(observation, mask)
        action = checks.as_int(answer)
        if action is None:
            raise AgentError(f"agent {self.name!r} answered {answer!r}, not an integer action")
        return action


def takes(function: Callable[..., Any], count: int) -> bool:
    """Whether `function` can be called with that many arguments, as far as can be told."""
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    except ValueError:  # a built-in without a signature
        pass
    return True
