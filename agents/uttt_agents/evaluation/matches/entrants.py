"""Many agents at once: patterns such as "runs/cnn-*", and loading them one at a time."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from uttt_env.errors import FileError
from uttt_env.players.agent import Agent
from uttt_env.players.make_agent import AgentLike, make_agent
from uttt_env.players.names import AgentName


def is_pattern(agent: object) -> bool:
    if not isinstance(agent, str | os.PathLike):
        return False
    name = AgentName.parse(agent)
    has_wildcard, file = any(mark in name.target for mark in "*?["), name.weights or name.path
    return has_wildcard and not (name.is_command or (file and file.exists()))


def expand_pattern(text: str | os.PathLike[str], warnings: list[str]) -> list[str]:
    """The names that it matches, in natural order and with its wrappers."""
    pattern = AgentName.parse(text)
    if pattern.weights:
        network = f"{pattern.wrappers}{pattern.path}:{pattern.setting}"
        key = "" if pattern.key is None else f":{pattern.key}"
        names = [f"{network}:{path}{key}" for path in _matches(str(pattern.weights))]
    else:
        found = list(map(_name_of_match, _matches(pattern.target)))
        names = [pattern.wrappers + each.target for each in found if each.path]
        warnings += [
            f"{each} holds no model, so it is left out"
            for each in found
            if os.path.isdir(each.target) and not each.path
        ]
    if not names:
        raise FileError(f"the pattern {str(pattern)!r} matches no run or model")
    return names


def with_patterns_expanded(agents: Any, warnings: list[str]) -> list[Any]:
    """One agent or several as a list, with each pattern replaced by its matches."""
    is_list = isinstance(agents, Iterable) and not (isinstance(agents, str) or callable(agents))
    expanded: list[Any] = []
    for each in agents if is_list else [agents]:
        expanded += expand_pattern(each, warnings) if is_pattern(each) else [each]
    return expanded


def natural_order(name: str) -> list[str | int]:
    """A key by which "step-9" comes before "step-10"."""
    parts = re.split("([0-9]{1,100})", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _matches(pattern: str) -> list[str]:
    """Brackets stand for themselves wherever a file or folder has them in its name."""
    escaped = ""
    for part in re.split(r"(?<=[/\\])", os.path.expanduser(pattern)):
        literal = escaped + part.replace("[", "[[]")
        escaped = literal if "[" in part and glob.glob(literal) else escaped + part
    return sorted(glob.glob(escaped), key=natural_order)


def _name_of_match(path: str) -> AgentName:
    if os.path.isdir(path) and os.path.isfile(f"{path}.zip"):
        return AgentName.parse(os.path.join(path, ""))  # the folder, and not the file beside it
    return AgentName.parse(Path(path))


class Unloaded:
    """What a match has to know of an agent beforehand. Making it checks that the agent loads."""

    def __init__(self, source: AgentLike, observation: str = "planes") -> None:
        self._source, self._observation = source, observation
        agent = self.load()
        self.name, self.rules, self.takes_openings = agent.name, agent.rules, agent.takes_openings

    def load(self) -> Agent:
        return make_agent(self._source, self._observation)
