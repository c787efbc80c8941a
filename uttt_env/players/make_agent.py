"""From names, paths, functions, networks and models to agents."""

import inspect
import os
import reprlib
import sys
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

from uttt_env.errors import FileError, OptionError
from uttt_env.players.agent import Agent
from uttt_env.players.baselines import BASELINES
from uttt_env.players.function_agent import FunctionAgent, Policy, takes
from uttt_env.players.names import (
    FILE_GROUP,
    NAME_GROUP,
    TORCH_FILES,
    WRAPPER_GROUP,
    AgentName,
    agent_names,
    file_kind,
    model_suffixes,
    registered,
)
from uttt_env.players.sb3_agent import ModelAgent
from uttt_env.spaces import observation_kind
from uttt_env.support import files
from uttt_env.support.printing import for_the_shell


class Model(Protocol):
    @property
    def predict(self) -> Callable[..., Any]: ...


class TorchModule(Protocol):
    """A torch module from planes (n, 6, 9, 9) to logits (n, 81), or to those and values."""

    @property
    def forward(self) -> Callable[..., Any]: ...


AgentLike: TypeAlias = str | os.PathLike[str] | Agent | Model | TorchModule | Policy


def make_agent(agent: AgentLike, observation: str = "planes") -> Agent:
    """An `Agent` from anything that can play.

    Args:
        agent: A name such as "mcts:100", a path, a torch module, an SB3 model, an `Agent`, or a
            function `f(observation, mask)` that returns an action.
        observation: The format in which such a function receives positions.

    >>> from uttt_env import Game, make_agent
    >>> make_agent("cpu").choose(Game().after([40]))
    30
    """
    if isinstance(agent, Agent):
        return agent
    if isinstance(agent, str | os.PathLike):
        return _named(AgentName.parse(agent), observation)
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
    return not (is_function or _plays_by_predict(thing))


def _plays_by_predict(module: Any) -> bool:
    """Whether it is an SB3 policy, and no subclass of one with its own `forward(planes)`."""
    if not (hasattr(module, "predict") and hasattr(module, "observation_space")):
        return False
    is_stock = module.forward.__module__.startswith(("stable_baselines3.", "sb3_contrib."))
    parameters = inspect.signature(module.forward).parameters
    return is_stock or "deterministic" in parameters or takes(module.forward, 100)


def _named(name: AgentName, observation: str) -> Agent:
    agent = make_agent(_load(name, observation), observation)
    agent.name = str(name)
    if name.hides_a_file and not name.wrappers:  # a wrapper inherits this caveat
        advice = f"is the built-in agent, not your model of that name; for yours, write ./{name}"
        agent.caveats = [*agent.caveats, advice]
    return agent


def _load(name: AgentName, observation: str) -> Any:
    if name.wrappers:
        outermost, _, rest = str(name).partition(":")
        return registered(WRAPPER_GROUP)[outermost].load()(rest, observation)
    if name.family in BASELINES:
        return BASELINES[name.target](name.target)
    if name.family:
        return registered(NAME_GROUP)[name.family].load()(name.setting)
    kind = file_kind(name.path or files.user_path(name.target))
    if name.path and kind[1:] in registered(FILE_GROUP):
        files.check_readable(name.path)
        reader = registered(FILE_GROUP)[kind[1:]].load()
        if name.is_source:  # a function needs to know its observation format
            return reader(name.path, name.setting, observation, name.weights, name.key)
        return reader(name.path, name.setting)
    if os.path.isdir(name.target):
        raise FileError(
            f"{name}: this folder holds no model; if it is a run that was stopped, "
            f"`uttt train --out {for_the_shell(name.target)} --resume --steps 1` writes one"
        )
    if kind in TORCH_FILES:
        raise OptionError(
            f"{name.target} holds weights without their network; "
            f"name its class too, as in FILE.py:NAME:{name.target}. "
            "If SB3's policy.save wrote it, use model.save, whose file plays by itself"
        )
    raise OptionError(
        f"unknown agent {str(name)!r}; choose from {', '.join(agent_names())}, or give "
        f"FILE.py:NAME, a run's folder or a saved model ({', '.join(model_suffixes())}), "
        f"perhaps after {', '.join(f'{each}:' for each in registered(WRAPPER_GROUP))}"
    )
