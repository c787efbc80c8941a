"""The baselines, and adapters that make an agent of a function or a Stable-Baselines3 model."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine import baselines
from uttt_env.errors import AgentError
from uttt_env.games import Games
from uttt_env.players.agent import Agent, Batch, Opinion, no_opinion
from uttt_env.players.network_agent import forward_passes
from uttt_env.players.sb3_inputs import Fields, check_inputs, observation_kind_of
from uttt_env.rules import Rules
from uttt_env.spaces import ObservationKind, pick, rules_of
from uttt_env.support import checks
from uttt_env.support.threads import lock_for

if TYPE_CHECKING:
    from uttt_env.players.torch_agent import TorchAgent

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


class ModelAgent(Agent):
    """Plays an SB3 model's most likely move.

    A saved model comes as its policy, with the model's `fields` and any saved `normaliser`.
    """

    _normaliser: Any = None  # the VecNormalize that scales its observations

    def __init__(
        self,
        model: Any,
        name: str | None = None,
        fields: Fields | None = None,
        normaliser: Any = None,
    ) -> None:
        self.name = name or type(model).__name__
        self.model = model
        self.observation = observation_kind_of(model, self.name)
        self._takes_masks = "action_masks" in inspect.signature(model.predict).parameters
        # `load(env=...)` keeps the saved action space, so the environment knows better.
        spaces_known = (
            getattr(getattr(model, "env", None), "action_space", None),
            model.action_space,
        )
        self.rules = next(filter(None, map(rules_of, spaces_known)), None)
        normaliser = normaliser or getattr(model, "get_vec_normalize_env", lambda: None)()
        check_inputs(self.name, model.observation_space, fields or vars(model), bool(normaliser))
        self._normaliser = normaliser if normaliser and normaliser.norm_obs else None

    def act(self, batch: Batch) -> Array:
        return np.concatenate([self._predict(part) for part in forward_passes(batch)])

    def _predict(self, batch: Batch) -> Array:
        observations, masks = batch.observe(self.observation)
        if self._normaliser:
            observations = self._normaliser.normalize_obs(observations)
        masking = {"action_masks": masks} if self._takes_masks else {}
        with lock_for(self._policy):  # it keeps the last batch's distribution in itself
            return np.asarray(self.model.predict(observations, deterministic=True, **masking)[0])

    def opinion(self, batch: Batch) -> Opinion:
        with lock_for(self._policy):
            return self.as_network().opinion(batch)

    @property
    def has_opinion(self) -> bool:
        return hasattr(self._policy, "extract_features")

    def as_network(self) -> "TorchAgent":
        """The same network, which plays its likeliest legal move."""
        if not self.has_opinion:
            raise no_opinion(self)
        from uttt_env.players.sb3_network import Sb3Network
        from uttt_env.players.torch_agent import TorchAgent

        return TorchAgent(Sb3Network(self._policy, self.observation, self._normaliser), self.name)

    @property
    def _policy(self) -> Any:
        return getattr(self.model, "policy", self.model)


def takes(function: Callable[..., Any], count: int) -> bool:
    """Whether `function` can be called with that many arguments, as far as can be told."""
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    except ValueError:  # a built-in without a signature
        pass
    return True
