"""Finding the `VecNormalize` statistics that were saved beside a model.

Those of NAME.zip are where `CheckpointCallback` or RL Zoo save them, in NAME.pkl, or in a file with
"norm" in its name. They are accepted if they normalise the model's last observation as training
did. Any others have to be named, as in NAME.zip:later.pkl.
"""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecNormalize

from uttt_agents.loading.sb3_pickles import UntrustedError, as_data, name_of, recorded
from uttt_env.errors import FileError
from uttt_env.support import files

# Statistics that were saved with the model miss by about 0.001, and another run's by 0.05.
_MOST_MISFIT = 0.01
_ZOO_NAME = "vecnormalize.pkl"


class SavedNormaliser(VecNormalize):
    """Statistics without an environment. SB3's own class cannot be pickled in that state."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)  # a wrapper would ask its environment


def statistics_beside(model: Path, seen: Any, trusted: bool) -> VecNormalize:
    """`seen` is the model's last observation, by which its own statistics are told from others."""
    stem = model.stem if model.suffix.lower() == ".zip" else model.name
    of_checkpoint = re.sub(r"_([0-9]+_steps)$", r"_vecnormalize_\1", stem)
    if of_checkpoint != stem and (path := model.with_name(f"{of_checkpoint}.pkl")).is_file():
        return _read(path, trusted)
    usual = model.with_name(f"{stem}_{_ZOO_NAME}")
    if seen is None and usual.is_file():
        return _read(usual, trusted)
    pickles = sorted(model.parent.glob("*.pkl"))
    beside = [path for path in pickles if path.stem == stem or "norm" in path.name.lower()]
    found, failures = {}, []
    for path in (
        [usual] if usual.is_file() else beside + sorted(model.parent.glob(f"*/{_ZOO_NAME}"))
    ):
        try:
            found[path] = _read(path, trusted)
        except FileError as error:
            failures.append(error)
    best = min(found, key=lambda path: _misfit(found[path], seen), default=None)
    if best and _misfit(found[best], seen) <= _MOST_MISFIT:
        return found[best]
    if failures:
        raise failures[0]
    needs = "it was trained under VecNormalize and needs those statistics"
    how_to_save = f"save them in its folder, by env.save({usual.name!r})"
    if best is None:
        raise FileError(f"{needs}, but none are beside it; {how_to_save}")
    raise FileError(
        f"{needs}, but those in {best} are not its own, or are from another point of its "
        f"training; {how_to_save}, or play with those by naming {model}:{best}"
    )


def named_statistics(path: Path, seen: Any, trusted: bool) -> VecNormalize:
    files.check_readable(path)
    normaliser = _read(path, trusted)
    if seen is not None and _misfit(normaliser, seen) == np.inf:
        raise FileError(f"the statistics in {path} are for another form of observation")
    return normaliser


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
