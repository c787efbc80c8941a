"""Files that run code, so only the user can name them: `FILE.py:NAME` and `trusted:FILE.zip`."""

import contextlib
import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uttt_agents.execution.seeding import drawing_from
from uttt_agents.loading.source import load_name, modules_in, running
from uttt_agents.storage.checkpoints import teacher_caveats
from uttt_env.arrays import Array
from uttt_env.errors import AgentError, OptionError
from uttt_env.players.agent import Agent, Batch, Opinion
from uttt_env.players.function_agent import FunctionAgent, takes
from uttt_env.players.make_agent import is_network, make_agent
from uttt_env.players.names import TRUSTED, AgentName, file_kind, without_trust
from uttt_env.players.wrapper import Wrapper, unwrap
from uttt_env.support.files import user_path

if TYPE_CHECKING:
    from uttt_agents.loading.state_dicts import TorchFile


class FromSource(Wrapper):
    """An agent whose classes pickle cannot find. It is pickled as the arguments that load it."""

    _source: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._source, {"_name": self.name}

    def __deepcopy__(self, memo: dict[int, Any]) -> "FromSource":
        clone = object.__new__(type(self))
        vars(clone).update(copy.deepcopy(vars(self), memo))
        return clone


class PythonFileAgent(FromSource):
    """What a file defines."""

    def __init__(
        self,
        path: Path,
        attribute: str | None,
        observation: str,
        weights: Path | None = None,
        key: str | None = None,
    ) -> None:
        thing, stored = build(path, attribute, weights, key)
        try:
            agent = make_agent(thing, observation)
        except (AgentError, OptionError) as error:
            raise type(error)(f"{path}:{attribute}: {error}") from error
        if stored:
            agent.rules = stored.rules or agent.rules
            agent.caveats = [*agent.caveats, *teacher_caveats(stored.teachers)]
        super().__init__(agent)
        self.name = agent.name = ":".join(str(e) for e in (path, attribute, weights, key) if e)
        self._source = path.resolve(), attribute, observation, weights and weights.resolve(), key

    def act(self, batch: Batch) -> Array:
        with self._seeded(batch):
            return super().act(batch)

    def opinion(self, batch: Batch) -> Opinion:
        with self._seeded(batch):
            return super().opinion(batch)

    def act_with_opinion(self, batch: Batch) -> tuple[Array, Opinion]:
        with self._seeded(batch):
            return super().act_with_opinion(batch)

    def _seeded(self, batch: Batch) -> contextlib.AbstractContextManager[None]:
        """Networks and our searches are left out, so that a tournament's threads share no lock."""
        if any(map(_is_written_by_the_user, unwrap(self.inner))):
            return drawing_from(batch)
        return contextlib.nullcontext()


def _is_written_by_the_user(agent: Agent) -> bool:
    is_ours = type(agent).__module__.startswith(("uttt_env.", "uttt_agents."))
    return isinstance(agent, FunctionAgent) or not is_ours


def build(
    path: Path, attribute: str | None, weights: Path | None, key: str | None
) -> tuple[Any, "TorchFile | None"]:
    """The thing of that name, or what it makes if it is a class or a function without arguments.

    With it comes the file of its `weights`.
    """
    thing = load_name(path, attribute)
    if is_factory(thing):
        with running(path):
            thing = thing()
    if weights is None:
        return thing, None
    if not hasattr(thing, "load_state_dict"):
        raise AgentError(f"{path}:{attribute} is no torch module, so it takes no weights")
    from uttt_agents.loading.state_dicts import TorchFile

    stored = TorchFile.read(weights, key)
    stored.fill(thing)
    return thing, stored


def is_factory(thing: Any) -> bool:
    if isinstance(thing, type):
        return True
    is_player = isinstance(thing, Agent) or is_network(thing)
    return callable(thing) and not is_player and takes(thing, 0) and not _looks_like_a_policy(thing)


def _looks_like_a_policy(function: Any) -> bool:
    """Whether it takes anything at all, as `policy(*arguments)` does, unlike `make(width=64)`."""
    return takes(function, 100)


class TrustedModel(FromSource):
    """A Stable-Baselines3 model with all its pickles."""

    def __init__(self, path: Path, setting: str | None) -> None:
        from uttt_agents.loading.sb3_file import agent_from_file

        with modules_in(path.resolve().parent), modules_in(Path.cwd()):
            super().__init__(agent_from_file(path, setting, trusted=True))
        self._source = path.resolve(), setting and str(user_path(setting).resolve())


def trusted_from_name(rest: str, observation: str) -> Agent:
    """Only the file that is named is trusted. Other kinds of agent load as they always do."""
    name = AgentName.parse(rest)
    if name.wrappers:
        return make_agent(f"{without_trust(name.wrappers)}{TRUSTED}:{name.target}", observation)
    if name.path and file_kind(name.path) == ".zip":
        return TrustedModel(name.path, name.setting)
    return make_agent(rest, observation)
