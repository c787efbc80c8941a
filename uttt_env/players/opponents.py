"""From names, paths, functions, networks and models to agents."""

import functools
import os
import re
import reprlib
import sys
from collections.abc import Callable
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias

from uttt_env.errors import FileError, OptionError
from uttt_env.players.agent import Agent
from uttt_env.players.basic_agents import (
    FirstOpenLine,
    FunctionAgent,
    LineBuilder,
    ModelAgent,
    Policy,
    RandomAgent,
    takes,
)
from uttt_env.spaces import observation_kind
from uttt_env.support import files

# Groups of entry points. A factory may return anything that `make_agent` takes.
NAME_GROUP = "uttt_env.agents"  # NAME[:ARGUMENT] -> factory(argument or None)
FILE_GROUP = "uttt_env.agent_files"  # PATH.SUFFIX[:ARGUMENT] -> factory(path, argument or None)
WRAPPER_GROUP = "uttt_env.agent_wrappers"  # NAME:REST -> factory(rest, observation)

BASELINES: dict[str, Callable[[str], Agent]] = {
    "cpu": FirstOpenLine,
    "first-open-line": FirstOpenLine,
    "random": RandomAgent,
    "line-builder": LineBuilder,
}
_SOURCE, _EXPORT = ".py", ".onnx"


class Model(Protocol):
    @property
    def predict(self) -> Callable[..., Any]: ...


class TorchModule(Protocol):
    """A torch module from planes (n, 6, 9, 9) to logits (n, 81), or to those and values."""

    @property
    def forward(self) -> Callable[..., Any]: ...


AgentLike: TypeAlias = str | os.PathLike[str] | Agent | Model | TorchModule | Policy


class NamedFile(NamedTuple):
    """An agent's name, taken apart around the file that it points to."""

    wrappers: str  # such as "noisy:0.2:"
    path: Path
    setting: str | None

    @property
    def is_source(self) -> bool:
        return self.path.suffix.lower() == _SOURCE

    def __str__(self) -> str:
        return f"{self.wrappers}{self.path}" + ("" if self.setting is None else f":{self.setting}")


def make_agent(agent: AgentLike, observation: str = "planes") -> Agent:
    """The agent that a name, a path, a torch module, an SB3 model or a function stands for.

    A function is `f(observation, mask)`, and `observation` is the form that it receives.
    """
    if isinstance(agent, Agent):
        return agent
    if isinstance(agent, str | os.PathLike):
        name = os.fspath(agent)
        named = make_agent(_from_name(name, observation), observation)
        named.name = name
        return named
    if is_network(agent):
        from uttt_env.players.torch_agent import TorchAgent

        return TorchAgent(agent)  # type: ignore[arg-type]
    if hasattr(agent, "predict") and not isinstance(agent, type):
        return ModelAgent(agent)
    if callable(agent) and not isinstance(agent, type):
        return FunctionAgent(agent, observation_kind(observation))
    raise OptionError(
        f"{reprlib.repr(agent)} is no agent; pass a name, a path, an instance of uttt_env.Agent, "
        "a torch module, an SB3 model or a function f(observation, mask)"
    )


def is_network(thing: Any) -> bool:
    """Whether it is a torch module, but no SB3 policy and no `forward(observation, mask)`."""
    torch = sys.modules.get("torch")  # whoever has a module has imported it
    if torch is None or not isinstance(thing, torch.nn.Module):
        return False
    is_function = takes(thing.forward, 2) and not takes(thing.forward, 1)
    is_policy = hasattr(thing, "predict") and hasattr(thing, "observation_space")
    return not (is_function or is_policy)


def agent_names() -> list[str]:
    """The names that `make_agent` knows, those of other installed packages included."""
    return [*BASELINES, *sorted(_registered(NAME_GROUP))]


def split_wrappers(name: str) -> tuple[str, str]:
    """The start of a name that is wrappers with their settings, and the agent that they wrap."""
    wrapper = "|".join(map(re.escape, _registered(WRAPPER_GROUP)))
    inner = re.sub(f"^(({wrapper}):([0-9.][0-9.e-]*(ms|s)?:)?)+", "", name)
    return name.removesuffix(inner), inner


def find_file(name: str) -> NamedFile | None:
    """The file that an agent's name points to, if it does."""
    wrappers, name = split_wrappers(name)
    if name.partition(":")[0] in agent_names() or "\0" in name:
        return None
    name = os.path.expanduser(name)
    stem, _, setting = name.rpartition(":")
    for spelling, argument in (name, None), (stem, setting):
        if path := spelling and _model_file(spelling):
            return NamedFile(wrappers, path, argument)
    return None


def _from_name(name: str, observation: str) -> Any:
    if name in BASELINES:
        return BASELINES[name](name)
    family, colon, argument = name.partition(":")
    if family in _registered(NAME_GROUP):
        return _registered(NAME_GROUP)[family].load()(argument if colon else None)
    if colon and family in _registered(WRAPPER_GROUP):
        return _registered(WRAPPER_GROUP)[family].load()(argument, observation)
    if found := find_file(name):
        with files.reading(found.path):
            found.path.open("rb").close()
        reader = _registered(FILE_GROUP)[found.path.suffix.lower()[1:]].load()
        if found.is_source:  # it may hold a function, which has to know its form of observation
            return reader(found.path, found.setting, observation)
        return reader(found.path, found.setting)
    if os.path.isdir(name):
        raise FileError(f"{name}: this folder holds no model; a run gets one when it finishes")
    raise OptionError(
        f"unknown agent {name!r}; choose from {', '.join(agent_names())}, or give FILE.py:NAME, "
        f"a run's folder or a saved model ({', '.join(_model_suffixes())}), "
        f"perhaps after {', '.join(f'{each}:' for each in _registered(WRAPPER_GROUP))}"
    )


def _model_file(spelling: str) -> Path | None:
    """Like SB3, this finds "model.zip" from "model"; and it finds a run's model from its folder."""
    if Path(spelling).suffix.lower() in (_SOURCE, *_model_suffixes()) and not os.path.isdir(
        spelling
    ):
        return Path(spelling)
    if os.path.isfile(f"{spelling}.zip"):
        return Path(f"{spelling}.zip")
    inside = [Path(spelling, f"model{suffix}") for suffix in _model_suffixes()]
    models = [path for path in inside if os.path.isfile(path)]
    originals = [path for path in models if path.suffix != _EXPORT] or models
    if len(originals) > 1:
        names = " and ".join(path.name for path in originals)
        raise FileError(f"{spelling}: it holds {names}; name the file that you mean")
    return originals[0] if originals else None


def _model_suffixes() -> list[str]:
    return [f".{name}" for name in _registered(FILE_GROUP) if f".{name}" != _SOURCE]


@functools.cache
def _registered(group: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=group)}
