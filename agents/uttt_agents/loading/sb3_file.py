"""Stable-Baselines3 `.zip` files. Unless one is trusted, its pickles are only read as data."""

import base64
import contextlib
import io
import json
import pickle
import random
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from uttt_agents.storage.archives import stored_fields
from uttt_agents.storage.checkpoints import RUN_ATTRIBUTE, teacher_caveats
from uttt_env.errors import FileError, OptionError, extra
from uttt_env.players.agent import Agent
from uttt_env.players.sb3_agent import ModelAgent, observation_kind_of, was_normalised
from uttt_env.rules import Rules
from uttt_env.spaces import rules_of
from uttt_env.support import files

with extra("train"):
    import torch
    from sb3_contrib.ars.policies import ARSPolicy
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.save_util import json_to_data

    from uttt_agents.loading.sb3_pickles import (
        UntrustedError,
        as_data,
        as_space,
        listed_class,
        recorded,
    )
    from uttt_agents.loading.sb3_policies import POLICIES, policy_arguments
    from uttt_agents.loading.sb3_statistics import named_statistics, statistics_beside
    from uttt_agents.loading.state_dicts import state_in_zip

_SPACES = "observation_space", "action_space"
_LAST_OBSERVATIONS = "_last_obs", "_last_original_obs"
_PICKLE = ":serialized:"


def save_model(model: BaseAlgorithm, path: Path) -> None:
    with files.atomic_write(path) as file:
        model.save(file)  # type: ignore[arg-type]


def agent_from_file(path: Path, argument: str | None, trusted: bool = False) -> Agent:
    """The policy alone, whatever algorithm trained it. `argument` may name its statistics."""
    if argument is not None and not argument.lower().endswith(".pkl"):
        raise OptionError(f"a .zip model takes no setting but its statistics; got {argument!r}")
    with loading(path):
        fields = _all_fields(path) if trusted else _needed_fields(path)
        caveats = teacher_caveats(_teachers_of(fields))
        policy = _policy_of(fields)
        policy.load_state_dict(state_in_zip(path, "policy"))
        if not all(weights.isfinite().all() for weights in policy.parameters()):
            raise ValueError("its weights are not finite")
    observation_kind_of(policy, str(path))  # refuse a foreign model before searching for statistics
    normaliser = None
    if was_normalised(fields):
        with loading(path):
            seen = fields.get("_last_obs")
            if argument is None:
                normaliser = statistics_beside(path, seen, trusted)
            else:
                normaliser = named_statistics(files.user_path(argument), seen, trusted)
    elif argument is not None:
        raise OptionError(f"{path} was not trained under VecNormalize, so leave out :{argument}")
    agent = ModelAgent(policy, str(path), fields, normaliser)
    agent.caveats = caveats
    return agent


def stored_rules(stored: dict[str, Any]) -> Rules | None:
    """The rules on the action space in a model's `stored_fields`."""
    return rules_of(as_space(_recorded(stored["action_space"])))


def needs_statistics(stored: dict[str, Any]) -> bool:
    return was_normalised(stored | _last_observations(stored))


@contextlib.contextmanager
def loading(path: Path) -> Iterator[None]:
    """Turn a loader's failure into one clear error, and restore the global random states."""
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


def _needed_fields(path: Path) -> dict[str, Any]:
    """The other pickles, such as a learning rate's schedule, are left as text."""
    stored = stored_fields(path)
    stored |= {key: as_space(_recorded(stored[key])) for key in _SPACES}
    stored |= _last_observations(stored)
    stored["policy_class"] = listed_class(_recorded(stored["policy_class"]), POLICIES)
    stored["policy_kwargs"] = policy_arguments(_recorded(stored["policy_kwargs"]), path)
    return stored


def _last_observations(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: as_data(_recorded(stored.get(key))) for key in _LAST_OBSERVATIONS}


def _all_fields(path: Path) -> dict[str, Any]:
    """Unpickle every field as SB3 does, but put a module from a GPU on the CPU."""
    stored = stored_fields(path)
    arguments = stored["policy_kwargs"]
    if content := _pickle_in(arguments):
        arguments = _CpuUnpickler(io.BytesIO(content)).load()
    return json_to_data(json.dumps(stored), {"policy_kwargs": arguments})


class _CpuUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch.storage", "_load_from_bytes"):
            return lambda content: torch.load(io.BytesIO(content), "cpu", weights_only=False)
        return super().find_class(module, name)


def _recorded(field: Any) -> Any:
    return recorded(content) if (content := _pickle_in(field)) else field


def _pickle_in(field: Any) -> bytes:
    """Empty for a field that SB3 could write as JSON."""
    return base64.b64decode(field.get(_PICKLE, "")) if isinstance(field, dict) else b""


def _teachers_of(stored: dict[str, Any]) -> list[str]:
    """The teachers of the weights that a run of `uttt train` began with."""
    return list(stored.get(RUN_ATTRIBUTE, {}).get("settings", {}).get("earlier_teachers", []))


def _policy_of(fields: dict[str, Any]) -> Any:
    spaces, make_policy = [fields[key] for key in _SPACES], fields["policy_class"]
    schedule = [] if issubclass(make_policy, ARSPolicy) else [lambda _progress: 0.0]
    return make_policy(*spaces, *schedule, **fields["policy_kwargs"])
