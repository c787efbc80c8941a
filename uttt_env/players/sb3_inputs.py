"""Whether a Stable-Baselines3 model was trained on the inputs that an agent can give it.

`fields` are the model's attributes, live or saved. They hold its last observation, `_last_obs`,
and often the same from before any `VecNormalize`, `_last_original_obs`.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from uttt_env.engine.observe import OBSERVATION_SIZE
from uttt_env.engine.state import CELLS
from uttt_env.errors import AgentError
from uttt_env.spaces import OBSERVATION_KINDS, ObservationKind, observation_space

Fields = Mapping[str, Any]

_IN_A_FUNCTION = "make its inputs in a function f(observation, mask) that calls its predict"
_NEEDS_NO_HISTORY = (
    "an agent is given one position at a time, which is all that the game needs; train it "
    "without that, or score it with SB3's evaluate_policy in its training environment"
)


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
    """Of an observation or of its space."""
    return list(whole.values()) if isinstance(whole, dict | spaces.Dict) else [whole]


def shapes_of(space: spaces.Space[Any]) -> object:
    if isinstance(space, spaces.Dict):
        return {key: part.shape for key, part in space.items()}
    return space.shape
