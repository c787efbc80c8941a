"""Stable-Baselines3 `.zip` files. They hold pickles, so loading one can run code."""

import contextlib
import random
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from uttt_env.errors import FileError, OptionError
from uttt_env.players.agent import Agent
from uttt_env.players.basic_agents import NORMALISED, ModelAgent, was_normalised
from uttt_env.support import checks, files

with checks.extra("train"):
    import torch
    from sb3_contrib.ars.policies import ARSPolicy
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.save_util import load_from_zip_file


def save_model(model: BaseAlgorithm, path: Path) -> None:
    with files.atomic_write(path) as file:
        model.save(file)  # type: ignore[arg-type]


def agent_from_file(path: Path, argument: str | None) -> Agent:
    """The policy alone, which is the same to load whatever algorithm trained it."""
    if argument is not None:
        raise OptionError(f"a .zip model takes no setting, but got {argument!r}")
    _check_size(path)
    with loading(path):
        data, parameters, _ = load_from_zip_file(path, device="cpu")
        if not data:
            raise ValueError("it holds no model data")
        spaces = data["observation_space"], data["action_space"]
        make_policy = data["policy_class"]
        schedule = [] if issubclass(make_policy, ARSPolicy) else [lambda _progress: 0.0]
        policy = make_policy(*spaces, *schedule, **data["policy_kwargs"])
        policy.load_state_dict(parameters["policy"])
        if not all(weights.isfinite().all() for weights in policy.parameters()):
            raise ValueError("its weights are not finite")
    agent = ModelAgent(policy, str(path))
    agent.caveats = [*agent.caveats, *[NORMALISED] * was_normalised(data)]
    return agent


@contextlib.contextmanager
def loading(path: Path) -> Iterator[None]:
    """Around SB3's loaders: gives one clear error, and leaves the global random states alone."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with (
        files.reading(path),
        torch.random.fork_rng([]),
        warnings.catch_warnings(record=True) as told,
    ):
        warnings.simplefilter("always")
        try:
            yield
        except FileError:
            raise
        except Exception as error:  # unpickling can raise anything
            causes = [repr(error), *(str(warning.message) for warning in told[:1])]
            reason = " ".join("; ".join(causes).split())[:400]
            raise FileError(f"damaged model, or not one of Stable-Baselines3: {reason}") from error
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def _check_size(path: Path) -> None:
    with files.reading(path):
        try:
            with zipfile.ZipFile(path) as archive:
                files.check_model_archive(archive, path)
        except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
            raise FileError("damaged model: it is not a whole zip archive") from error
