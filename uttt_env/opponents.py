"""From names, paths, functions and models to agents."""

import functools
import os
import reprlib
from collections.abc import Callable
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from uttt_env import files
from uttt_env.agent import Agent
from uttt_env.basic_agents import (
    FirstOpenLine,
    FunctionAgent,
    LineBuilder,
    ModelAgent,
    Policy,
    RandomAgent,
)
from uttt_env.errors import OptionError
from uttt_env.spaces import observation_kind

NAME_GROUP = "uttt_env.agents"  # NAME[:ARGUMENT] -> factory(argument or None)
FILE_GROUP = "uttt_env.agent_files"  # PATH.SUFFIX[:ARGUMENT] -> factory(path, argument or None)

BASELINES: dict[str, Callable[[str], Agent]] = {
    "cpu": FirstOpenLine,
    "first-open-line": FirstOpenLine,
    "random": RandomAgent,
    "line-builder": LineBuilder,
}


class Model(Protocol):
    @property
    def predict(self) -> Callable[..., Any]: ...


AgentLike: TypeAlias = str | os.PathLike[str] | Agent | Model | Policy


def make_agent(agent: AgentLike, observation: str = "planes") -> Agent:
    """The agent that a name, a path, an SB3 model or a function `f(observation, mask)` stands for.

    `observation` is the form that a function receives; a model brings its own.
    """
    if isinstance(agent, Agent):
        return agent
    if isinstance(agent, str | os.PathLike):
        name = os.fspath(agent)
        named = _from_name(name)
        named.name = name
        return named
    if hasattr(agent, "predict"):
        return ModelAgent(agent)
    if callable(agent) and not isinstance(agent, type):
        return FunctionAgent(agent, observation_kind(observation))
    raise OptionError(
        f"{reprlib.repr(agent)} is no agent; pass a name, a path, an instance of uttt_env.Agent, "
        "an SB3 model or a function f(observation, mask)"
    )


def agent_names() -> list[str]:
    """The names that `make_agent` knows, those of other installed packages included."""
    return [*BASELINES, *sorted(_families())]


def _from_name(name: str) -> Agent:
    if name in BASELINES:
        return BASELINES[name](name)
    family, colon, argument = name.partition(":")
    if family in _families():
        factory: Callable[[str | None], Agent] = _families()[family].load()
        return factory(argument if colon else None)
    if found := find_file(name):
        path, setting = found
        with files.reading(path):
            path.open("rb").close()
        reader: Callable[[Path, str | None], Agent] = _readers()[path.suffix.lower()].load()
        return reader(path, setting)
    raise OptionError(
        f"unknown agent {name!r}; choose from {', '.join(agent_names())}, "
        f"or give the path of a saved model ({', '.join(_readers())})"
    )


def find_file(name: str) -> tuple[Path, str | None] | None:
    """The model file that an agent's name points to, and the setting after its colon."""
    if name.partition(":")[0] in agent_names() or "\0" in name:
        return None
    name = os.path.expanduser(name)
    # Like SB3, find "model.zip" from "model"; and find a run's model from its folder.
    implied = [f"{name}.zip", *(f"{name}/model{suffix}" for suffix in _readers())]
    stem, _, setting = name.rpartition(":")
    spellings = [(name, None), (stem, setting), *((p, None) for p in implied if os.path.isfile(p))]
    for spelling, argument in spellings:
        if Path(spelling).suffix.lower() in _readers():
            return Path(spelling), argument
    return None


@functools.cache
def _families() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=NAME_GROUP)}


@functools.cache
def _readers() -> dict[str, EntryPoint]:
    return {f".{entry.name}": entry for entry in entry_points(group=FILE_GROUP)}
