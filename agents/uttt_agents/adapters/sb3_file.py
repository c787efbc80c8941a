"""Stable-Baselines3 `.zip` files, whose pickles are read through an allow-list."""

import base64
import contextlib
import json
import pickle
import random
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from uttt_agents.storage.checkpoints import RUN_ATTRIBUTE
from uttt_agents.storage.teachers import teacher_caveats
from uttt_env.errors import FileError, OptionError
from uttt_env.players.agent import Agent
from uttt_env.players.sb3_agent import ModelAgent
from uttt_env.players.sb3_inputs import observation_kind_of, was_normalised
from uttt_env.rules import Rules
from uttt_env.spaces import rules_of
from uttt_env.support import files
from uttt_env.support.extras import extra

with extra("train"):
    import torch
    from sb3_contrib.ars.policies import ARSPolicy
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.save_util import json_to_data, load_from_zip_file

    from uttt_agents.adapters.sb3_pickles import UntrustedError, unpickle
    from uttt_agents.adapters.sb3_statistics import statistics_beside

_OF_THE_POLICY = "observation_space", "action_space", "policy_class", "policy_kwargs"
_LAST_OBSERVATIONS = "_last_obs", "_last_original_obs"
_PICKLE = ":serialized:"


def save_model(model: BaseAlgorithm, path: Path) -> None:
    with files.atomic_write(path) as file:
        model.save(file)  # type: ignore[arg-type]


def agent_from_file(path: Path, argument: str | None, trusted: bool = False) -> Agent:
    """The policy alone, which is the same to load whatever algorithm trained it."""
    if argument is not None:
        raise OptionError(f"a .zip model takes no setting, but got {argument!r}")
    with loading(path):
        text = _read_data(path)
        fields = json_to_data(text) if trusted else _needed_fields(json.loads(text))
        caveats = teacher_caveats(_teachers_of(fields))
        policy = _policy_of(fields)
        policy.load_state_dict(load_from_zip_file(path, load_data=False, device="cpu")[1]["policy"])
        if not all(weights.isfinite().all() for weights in policy.parameters()):
            raise ValueError("its weights are not finite")
    observation_kind_of(policy, str(path))  # so that nobody looks for statistics in vain
    normaliser = None
    if was_normalised(fields):
        with loading(path):
            found = statistics_beside(
                path, fields.get("_last_obs"), pickle.loads if trusted else unpickle
            )
        normaliser, caveats = found.normaliser, [*caveats, *found.caveats]
    agent = ModelAgent(policy, str(path), fields, normaliser)
    agent.caveats = caveats
    return agent


def stored_fields(path: Path) -> dict[str, Any]:
    """A saved model's attributes, with its pickles left as text."""
    return dict(json.loads(_read_data(path)))


def stored_rules(path: Path) -> Rules | None:
    """Those that a saved model's action space names."""
    space = stored_fields(path)["action_space"]
    return rules_of(unpickle(base64.b64decode(space[_PICKLE])))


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
        except UntrustedError as error:
            advice = f"if you trust its author, name it as trusted:{path}"
            raise FileError(f"{error}; {advice}") from error
        except FileError:
            raise
        except ModuleNotFoundError as error:
            raise FileError(
                f"it needs the module {error.name}, which is not installed, "
                "nor beside it, nor in the current folder"
            ) from error
        except Exception as error:  # unpickling can raise anything
            causes = [repr(error), *(str(warning.message) for warning in told[:1])]
            reason = " ".join("; ".join(causes).split())[:400]
            raise FileError(f"damaged model, or not one of Stable-Baselines3: {reason}") from error
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def _read_data(path: Path) -> str:
    try:
        with zipfile.ZipFile(path) as archive:
            files.check_model_archive(archive, path)
            if "data" not in archive.namelist():
                raise ValueError("it holds no model data")
            return archive.read("data").decode()
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise FileError("damaged model: it is not a whole zip archive") from error


def _needed_fields(stored: dict[str, Any]) -> dict[str, Any]:
    """The other pickles, such as a learning rate's schedule, are left as text."""
    for key in *_OF_THE_POLICY, *_LAST_OBSERVATIONS:
        if isinstance(field := stored.get(key), dict) and _PICKLE in field:
            stored[key] = unpickle(base64.b64decode(field[_PICKLE]))
    return stored


def _teachers_of(stored: dict[str, Any]) -> list[str]:
    """Those of the weights that a run of `uttt train` began with."""
    return list(stored.get(RUN_ATTRIBUTE, {}).get("settings", {}).get("earlier_teachers", []))


def _policy_of(fields: dict[str, Any]) -> Any:
    *spaces, make_policy, arguments = (fields[key] for key in _OF_THE_POLICY)
    schedule = [] if issubclass(make_policy, ARSPolicy) else [lambda _progress: 0.0]
    return make_policy(*spaces, *schedule, **arguments)
