"""Finding the `VecNormalize` statistics that were saved beside a model.

Those of NAME.zip are in NAME_vecnormalize.pkl, or where `CheckpointCallback` and RL Zoo save them.
NAME.pkl, or a file with "norm" in its name, is accepted if it normalises the model's last
observation as training did. RL Zoo keeps only the latest statistics, so its best_model.zip may play
with later ones than its own, and reports then say so.
"""

import pickle
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecNormalize

from uttt_agents.adapters.sb3_pickles import UntrustedError, as_data, name_of, recorded
from uttt_env.errors import FileError

# Statistics that were saved with the model miss by about 0.001, and another run's by 0.05.
_MOST_MISFIT = 0.01
_ZOO_NAME, _ZOO_SETTINGS = "vecnormalize.pkl", "config.yml"


class SavedNormaliser(VecNormalize):
    """Statistics without an environment. SB3's own class cannot be pickled in that state."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)  # a wrapper would ask its environment


class Statistics(NamedTuple):
    normaliser: VecNormalize
    caveats: list[str]


def statistics_beside(model: Path, seen: Any, trusted: bool) -> Statistics:
    """`seen` is the model's last observation, by which its own statistics are told from others."""
    of_checkpoint = re.sub(r"_([0-9]+_steps)$", r"_vecnormalize_\1", model.stem)
    if of_checkpoint != model.stem and (path := model.with_name(f"{of_checkpoint}.pkl")).is_file():
        return Statistics(_read(path, trusted), [])
    named = model.with_name(f"{model.stem}_{_ZOO_NAME}")
    beside = [each for each in sorted(model.parent.glob("*.pkl")) if _could_be_of(model, each)]
    below = sorted(model.parent.glob(f"*/{_ZOO_NAME}"))
    found, failures = {}, []
    for path in [named] if named.is_file() else beside + below:
        try:
            found[path] = _read(path, trusted)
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


def _read(path: Path, trusted: bool) -> VecNormalize:
    try:
        normaliser = _unpickled(path.read_bytes(), trusted)
    except UntrustedError as error:
        error.args = (f"{path.name}: {error}",)
        raise
    except Exception as error:  # unpickling can raise anything
        raise FileError(f"its statistics in {path} are damaged: {error!r}") from error
    if not isinstance(normaliser, VecNormalize):
        raise FileError(f"it was trained under VecNormalize, but {path} holds something else")
    return normaliser


def _unpickled(content: bytes, trusted: bool) -> Any:
    try:
        return _as_normaliser(recorded(content))
    except UntrustedError:
        if trusted:  # such as the author's subclass
            return pickle.loads(content)
        raise


def _as_normaliser(thing: Any) -> Any:
    if name_of(thing) != f"{VecNormalize.__module__}.VecNormalize":
        return as_data(thing)
    normaliser, state = SavedNormaliser.__new__(SavedNormaliser), thing.state
    settings = "norm_obs", "norm_obs_keys", "clip_obs", "epsilon"
    vars(normaliser).update({name: as_data(state.get(name)) for name in settings})
    normaliser.obs_rms = _as_moments(state["obs_rms"])
    return normaliser


def _as_moments(thing: Any) -> Any:
    if isinstance(thing, dict):
        return {key: _as_moments(part) for key, part in thing.items()}
    moments = RunningMeanStd()
    moments.mean, moments.var = as_data(thing.state["mean"]), as_data(thing.state["var"])
    return moments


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
