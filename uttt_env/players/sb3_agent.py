"""A Stable-Baselines3 model as an agent, and whether we can give it the inputs it was trained on.

`fields` are the model's attributes, live or saved. They hold its last observation, `_last_obs`,
and often the same from before any `VecNormalize`, `_last_original_obs`.
"""

import inspect
import math
import sys
from collections.abc import Mapping
from types import FrameType
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from uttt_env.arrays import Array
from uttt_env.engine.observe import OBSERVATION_SIZE
from uttt_env.engine.state import CELLS
from uttt_env.errors import AgentError
from uttt_env.players.agent import Agent, Batch, Opinion, no_opinion
from uttt_env.players.network_agent import forward_passes
from uttt_env.spaces import OBSERVATION_KINDS, ObservationKind, observation_space, rules_of
from uttt_env.support.threads import lock_for

if TYPE_CHECKING:
    from uttt_env.players.torch_agent import TorchAgent
Fields = Mapping[str, Any]

_IN_A_FUNCTION = "make its inputs in a function f(observation, mask) that calls its predict"
_NEEDS_NO_HISTORY = (
    "an agent is given one position at a time, which is all that the game needs; train it "
    "without that, or score it with SB3's evaluate_policy in its training environment"
)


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
        # After `load(env=...)` the action space still names the old rules, so ask `env` first.
        of_env = getattr(getattr(model, "env", None), "action_space", None)
        self.rules = rules_of(of_env) or rules_of(model.action_space)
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
        with lock_for(self._policy):  # SB3's policies keep the last distribution as state
            return np.asarray(self.model.predict(observations, deterministic=True, **masking)[0])

    def opinion(self, batch: Batch) -> Opinion:
        with lock_for(self._policy):
            return self.as_network().opinion(batch)

    @property
    def is_normalised(self) -> bool:
        return self._normaliser is not None

    @property
    def has_opinion(self) -> bool:
        return hasattr(self._policy, "extract_features")

    def as_network(self) -> "TorchAgent":
        """The same network, which plays its likeliest legal move."""
        if not self.has_opinion:
            raise no_opinion(self)
        from uttt_env.players.sb3_network import Sb3Network
        from uttt_env.players.torch_agent import TorchAgent

        network = getattr(self._policy, "playing_network", None)  # as in uttt_agents.sb3
        if network is None:
            network = Sb3Network(self._policy, self.observation, self._normaliser)
        return TorchAgent(network, self.name)

    @property
    def _policy(self) -> Any:
        return getattr(self.model, "policy", self.model)


def observation_kind_of(model: Any, name: str) -> ObservationKind:
    space = getattr(model, "observation_space", None)
    if space is None or getattr(model.action_space, "n", None) != CELLS:
        raise AgentError(f"model {name!r} was not trained on this environment's {CELLS} actions")
    if hasattr(getattr(model, "policy", model), "lstm_actor"):
        raise AgentError(f"model {name!r} is recurrent, but {_NEEDS_NO_HISTORY}")
    if kind := kind_of(space):
        return kind
    if frames_of(space) > 1:
        raise AgentError(
            f"model {name!r} observes {shapes_of(space)}, as with {frames_of(space)} "
            f"stacked frames, but {_NEEDS_NO_HISTORY}"
        )
    raise AgentError(
        f"model {name!r} observes {shapes_of(space)}, which is none of this environment's formats; "
        + _IN_A_FUNCTION
    )


def kind_of(space: spaces.Space[Any]) -> ObservationKind | None:
    """The first of the environment's formats that has these shapes."""
    shapes = shapes_of(space)
    return next((k for k in OBSERVATION_KINDS if shapes_of(observation_space(k)) == shapes), None)


def frames_of(space: spaces.Space[Any]) -> int:
    """How many of the environment's observations it has room for; 0 if not a whole number."""
    size = max(math.prod(part.shape or ()) for part in _parts(space))
    return 0 if size % OBSERVATION_SIZE else size // OBSERVATION_SIZE


def was_normalised(fields: Fields) -> bool:
    """Whether `VecNormalize` changed the model's observations, and not only its rewards."""
    raw, seen = fields.get("_last_original_obs"), fields.get("_last_obs")
    if raw is None or not _is_binary(raw):
        return False
    if seen is None:  # after `set_env`. Off-policy learners keep `raw` without VecNormalize too
        return "buffer_size" not in fields
    return not _is_binary(seen)


def check_inputs(name: str, space: spaces.Space[Any], fields: Fields, has_statistics: bool) -> None:
    """Refuse a model whose observations were scaled in a way that we cannot repeat."""
    if was_normalised(fields) and not has_statistics:
        raise AgentError(
            f"model {name!r} was trained under VecNormalize, whose statistics it needs; load it "
            "with env=VecNormalize.load(...), or pass the name of its .zip with them beside it"
        )
    seen = fields.get("_last_original_obs" if has_statistics else "_last_obs")
    boxes = [part for part in _parts(space) if isinstance(part, spaces.Box)]
    evidence = [seen] if seen is not None else [each for b in boxes for each in (b.low, b.high)]
    if not all(map(_is_binary, evidence)):
        raise AgentError(
            f"model {name!r} was trained on rescaled observations, but ours are 0 and 1; "
            + _IN_A_FUNCTION
        )


def _is_binary(observation: Any) -> bool:
    return all(np.isin(part, (0, 1)).all() for part in _parts(observation))


def _parts(whole: Any) -> list[Any]:
    """The arrays of an observation, or the subspaces of a space."""
    return list(whole.values()) if isinstance(whole, dict | spaces.Dict) else [whole]


def shapes_of(space: spaces.Space[Any]) -> object:
    if isinstance(space, spaces.Dict):
        return {key: part.shape for key, part in space.items()}
    return space.shape


def calling_model(method: str) -> Any:
    """The model whose method of that name has led to this call, or None.

    SB3 gives a policy, a schedule and an environment no reference to their model.
    """
    sb3 = sys.modules.get("stable_baselines3.common.base_class")
    frame: FrameType | None = sys._getframe(1)
    while sb3 and frame:
        if frame.f_code.co_name == method:
            caller = frame.f_locals.get("self")
            if isinstance(caller, sb3.BaseAlgorithm):
                return caller
        frame = frame.f_back
    return None


def take_rules_of_its_env(model: Any) -> None:
    """A model is saved with its action space, which keeps the old rules after `load(env=...)`."""
    if rules_of(model.env.action_space):
        model.action_space = model.env.action_space
