"""`FILE.py:NAME`."""

import copy
from pathlib import Path
from typing import Any

from uttt_agents.adapters.source import load_name, running
from uttt_agents.adapters.wrappers import Wrapper
from uttt_env.errors import AgentError, OptionError
from uttt_env.players.agent import Agent
from uttt_env.players.basic_agents import takes
from uttt_env.players.opponents import is_network, make_agent


class PythonFileAgent(Wrapper):
    """What a file defines. It is pickled as the file's path, so any process can load it again."""

    def __init__(self, path: Path, attribute: str | None, observation: str) -> None:
        thing = build(path, attribute)
        try:
            super().__init__(make_agent(thing, observation))
        except (AgentError, OptionError) as error:
            raise type(error)(f"{path}:{attribute}: {error}") from error
        self.name = self.inner.name = f"{path}:{attribute}"
        self._source = path.resolve(), attribute, observation

    def __reduce__(self) -> tuple[Any, ...]:
        return PythonFileAgent, self._source, {"_name": self.name}

    def __deepcopy__(self, memo: dict[int, Any]) -> "PythonFileAgent":
        twin = object.__new__(PythonFileAgent)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin


def build(path: Path, attribute: str | None) -> Any:
    """The thing of that name, or what it makes if it is a class or a function without arguments."""
    thing = load_name(path, attribute)
    if not is_factory(thing):
        return thing
    with running(path):
        return thing()


def is_factory(thing: Any) -> bool:
    if isinstance(thing, type):
        return True
    is_player = isinstance(thing, Agent) or is_network(thing)
    return callable(thing) and not is_player and takes(thing, 0) and not _looks_like_a_policy(thing)


def _looks_like_a_policy(function: Any) -> bool:
    """Whether it takes anything at all, as `policy(*arguments)` does, unlike `make(width=64)`."""
    return takes(function, 100)
