"""Finding the `VecNormalize` statistics that were saved beside a model.

Those of NAME.zip are in NAME_vecnormalize.pkl, or where `CheckpointCallback` and RL Zoo save them.
NAME.pkl, or a file with "norm" in its name, is accepted if it normalises the model's last
observation as training did. RL Zoo keeps only the latest statistics, so its best_model.zip may play
with later ones than its own, and reports then say so.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.vec_env import VecNormalize

from uttt_env.errors import FileError

# Statistics that were saved with the model miss by about 0.001, and another run's by 0.05.
_MOST_MISFIT = 0.01
_ZOO_NAME, _ZOO_SETTINGS = "vecnormalize.pkl", "config.yml"


class Statistics(NamedTuple):
    normaliser: VecNormalize
    caveats: list[str]


def statistics_beside(model: Path, seen: Any, unpickle: Callable[[bytes], Any]) -> Statistics:
    """`seen` is the model's last observation, by which its own statistics are told from others."""
    of_checkpoint = re.sub(r"_([0-9]+_steps)$", r"_vecnormalize_\1", model.stem)
    if of_checkpoint != model.stem and (path := model.with_name(f"{of_checkpoint}.pkl")).is_file():
        return Statistics(_read(path, unpickle), [])
    named = model.with_name(f"{model.stem}_{_ZOO_NAME}")
    beside = [each for each in sorted(model.parent.glob("*.pkl")) if _could_be_of(model, each)]
    below = sorted(model.parent.glob(f"*/{_ZOO_NAME}"))
    found, failures = {}, []
    for path in [named] if named.is_file() else beside + below:
        try:
            found[path] = _read(path, unpickle)
        except FileError as error:
            failures.append(error)
    if seen is None and len(found) == 1:
        return Statistics(found.popitem()[1], [])
    misfits = {path: _misfit(normaliser, seen) for path, normaliser in found.items()}
    if found and misfits[best := min(misfits, key=misfits.__getitem__)] < np.inf:
        if misfits[best] <= _MOST_MISFIT:
            return Statistics(found[best], [])
        # RL Zoo keeps only the latest statistics, and plays its earlier models with them too.
        if best == named or (best in below and best.with_name(_ZOO_SETTINGS).is_file()):
            later = f"is normalised by {best}, which was saved at another point of its training"
            return Statistics(found[best], [later])
    if failures:
        raise failures[0]
    lack = f"those in {next(iter(found))} are not its own" if found else "none are beside it"
    raise FileError(
        f"it was trained under VecNormalize and needs those statistics, but {lack}; "
        f"save them in its folder, by env.save({named.name!r})"
    )


def _could_be_of(model: Path, path: Path) -> bool:
    return path.stem == model.stem or "norm" in path.name.lower()


def _read(path: Path, unpickle: Callable[[bytes], Any]) -> VecNormalize:
    try:
        normaliser = unpickle(path.read_bytes())
    except FileError as error:
        raise type(error)(f"{path.name}: {error}") from error
    except Exception as error:  # unpickling can raise anything
        raise FileError(f"its statistics in {path} are damaged: {error!r}") from error
    if not isinstance(normaliser, VecNormalize):
        raise FileError(f"it was trained under VecNormalize, but {path} holds something else")
    return normaliser


def _misfit(normaliser: VecNormalize, seen: Any) -> float:
    """The mean distance of `seen` from what the normaliser makes of a 0 or a 1."""
    if seen is None:
        return np.inf
    try:
        zeros, ones = (_flat(normaliser.normalize_obs(_filled(seen, bit))) for bit in (0, 1))
        return float(np.minimum(abs(zeros - _flat(seen)), abs(ones - _flat(seen))).mean())
    except (ValueError, KeyError, TypeError, AssertionError):  # for another form of observation
        return np.inf


def _filled(like: Any, value: float) -> Any:
    if isinstance(like, dict):
        return {key: _filled(part, value) for key, part in like.items()}
    return np.full(like.shape, value, np.float32)


def _flat(observation: Any) -> Any:
    parts = observation.values() if isinstance(observation, dict) else [observation]
    return np.concatenate([np.ravel(part) for part in parts])
