"""The forms of an observation."""

from typing import Any, Literal, get_args

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from uttt_env.arrays import BOOLS, BYTES, Array
from uttt_env.engine.observe import OBSERVATION_SIZE, PLANES, observe_movers
from uttt_env.engine.state import ACTION_AT, CELLS
from uttt_env.rules import Rules
from uttt_env.support import checks

ObservationKind = Literal["planes", "flat", "dict", "box", "torchrl", "tianshou"]
OBSERVATION_KINDS: tuple[ObservationKind, ...] = get_args(ObservationKind)
Observation = Any  # an array, or a dict of the planes and the mask

# BOARD_MAJOR[9 * board + cell] is the action. It is its own inverse, so it converts either way.
BOARD_MAJOR = ACTION_AT.flatten().astype(np.int64)

# The keys of the planes and of the mask, in the forms that hold both.
DICT_KEYS = {
    "dict": ("observation", "action_mask"),
    "torchrl": ("observation", "action_mask"),
    "tianshou": ("obs", "mask"),
}
RULES_ATTRIBUTE = "uttt_rules"
_LARGEST_PLAIN_BATCH = 4096


def observation_kind(name: str) -> ObservationKind:
    return checks.choice("observation", name, OBSERVATION_KINDS)


def action_space(rules: Rules) -> spaces.Space[Any]:
    """The 81 cells. The space carries the rules, because SB3 saves it with every model."""
    space = spaces.Discrete(CELLS)
    setattr(space, RULES_ATTRIBUTE, rules.to_json())
    return space


def rules_of(space: object) -> Rules | None:
    """The rules that `action_space` left on a model's space."""
    stored = getattr(space, RULES_ATTRIBUTE, None)
    return None if stored is None else Rules.from_json(stored)


def observation_space(kind: ObservationKind) -> spaces.Space[Any]:
    if kind == "planes":
        return spaces.MultiBinary(PLANES)
    if kind == "flat":
        return spaces.Box(0, 1, (OBSERVATION_SIZE,), np.int8)
    if kind == "box":
        return spaces.Box(0, 1, PLANES, np.float32)
    parts: tuple[spaces.Space[Any], ...]
    if kind == "dict":
        parts = observation_space("planes"), spaces.MultiBinary(CELLS)
    else:
        parts = observation_space("box"), spaces.Box(0, 1, (CELLS,), np.bool_)
    return spaces.Dict(dict(zip(DICT_KEYS[kind], parts, strict=True)))


def batched_observation_space(kind: ObservationKind, count: int) -> spaces.Space[Any]:
    """Gymnasium's `batch_space`. Its bounds take four times a batch's memory, so those of a large
    batch are read-only views."""
    single = observation_space(kind)
    if count <= _LARGEST_PLAIN_BATCH:
        return batch_space(single, count)
    if isinstance(single, spaces.Dict):
        return spaces.Dict({key: _batched_box(part, count) for key, part in single.items()})
    return _batched_box(single, count)


def _batched_box(single: spaces.Space[Any], count: int) -> spaces.Box:
    box = spaces.Box(0, 1, single.shape, single.dtype)  # type: ignore[arg-type]
    box._shape = (count, *box.shape)
    for bound in ("low", "high", "bounded_below", "bounded_above"):
        setattr(box, bound, np.broadcast_to(getattr(box, bound), box.shape))
    return box


def present(kind: ObservationKind, planes: Array, masks: Array) -> Observation:
    """The engine's planes (..., 6, 9, 9) and masks (..., 81) as observations of that kind."""
    if kind == "planes":
        return planes
    if kind == "flat":
        return planes.reshape(*planes.shape[:-3], OBSERVATION_SIZE)
    if kind == "box":
        return planes.astype(np.float32)
    planes_key, mask_key = DICT_KEYS[kind]
    if kind == "dict":
        return {planes_key: planes, mask_key: masks.copy()}
    return {planes_key: planes.astype(np.float32), mask_key: masks.astype(np.bool_)}


def observe_rows(states: Array, kind: str) -> tuple[Observation, Array]:
    """Observations from each mover's side, and boolean masks (n, 81)."""
    planes, masks = np.empty((len(states), *PLANES), BYTES), np.empty((len(states), CELLS), BYTES)
    observe_movers(states, planes, masks)
    observations = planes if kind == "planes" else present(observation_kind(kind), planes, masks)
    return observations, masks.view(BOOLS)


def pick(observations: Observation, index: int) -> Observation:
    """One game's observation out of a batch."""
    if isinstance(observations, dict):
        return {key: values[index] for key, values in observations.items()}
    return observations[index]
