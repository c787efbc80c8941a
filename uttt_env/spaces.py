"""The three forms of an observation."""

from typing import Any, Literal, get_args

import numpy as np
from gymnasium import spaces

from uttt_env import checks
from uttt_env.arrays import Array
from uttt_env.engine.observe import FEATURES, PLANES
from uttt_env.engine.state import CELLS
from uttt_env.rules import Rules

ObservationKind = Literal["planes", "flat", "dict"]
OBSERVATION_KINDS: tuple[ObservationKind, ...] = get_args(ObservationKind)
Observation = Any  # an array, or for "dict" a dict of arrays
_RULES_ATTRIBUTE = "uttt_rules"


def observation_kind(name: str) -> ObservationKind:
    return checks.choice("observation", name, OBSERVATION_KINDS)


def action_space(rules: Rules) -> spaces.Space[Any]:
    """The 81 cells. The space carries the rules, because SB3 saves it with every model."""
    space = spaces.Discrete(CELLS)
    setattr(space, _RULES_ATTRIBUTE, rules.to_json())
    return space


def rules_of(space: object) -> Rules | None:
    """The rules that `action_space` left on a model's space."""
    stored = getattr(space, _RULES_ATTRIBUTE, None)
    return None if stored is None else Rules.from_json(stored)


def observation_space(kind: ObservationKind) -> spaces.Space[Any]:
    if kind == "flat":
        return spaces.Box(0, 1, (FEATURES,), np.int8)
    planes = spaces.MultiBinary(PLANES)
    if kind == "planes":
        return planes
    return spaces.Dict({"observation": planes, "action_mask": spaces.MultiBinary(CELLS)})


def batched_observation_space(kind: ObservationKind, count: int) -> spaces.Space[Any]:
    """Equal to Gymnasium's `batch_space`, whose bounds would take four times a batch's memory."""
    single = observation_space(kind)
    if isinstance(single, spaces.Dict):
        return spaces.Dict({key: _batched_box(part, count) for key, part in single.items()})
    return _batched_box(single, count)


def _batched_box(single: spaces.Space[Any], count: int) -> spaces.Box:
    box = spaces.Box(0, 1, single.shape, np.int8)
    box._shape = (count, *box.shape)
    for bound in ("low", "high", "bounded_below", "bounded_above"):
        setattr(box, bound, np.broadcast_to(getattr(box, bound), box.shape))
    return box


def present(kind: ObservationKind, features: Array, masks: Array) -> Observation:
    """Shape the engine's (..., 486) features and (..., 81) masks as observations."""
    if kind == "flat":
        return features
    planes = features.reshape(PLANES if features.ndim == 1 else (-1, *PLANES))
    return planes if kind == "planes" else {"observation": planes, "action_mask": masks.copy()}


def pick(observations: Observation, index: int) -> Observation:
    """One game's observation out of a batch."""
    if isinstance(observations, dict):
        return {key: values[index] for key, values in observations.items()}
    return observations[index]
