"""The opponents and the teacher of a `uttt train` run, also those whose files the run replaces."""

import shutil
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from uttt_agents.storage.run_folder import RunFolder
from uttt_agents.training.algorithms import KEPT_OPPONENTS
from uttt_agents.training.config import SELF, Settings
from uttt_env.errors import FileError, OptionError, UtttWarning
from uttt_env.games import Games
from uttt_env.players.agent import Agent, Batch, prepare, warn_of_caveats
from uttt_env.players.make_agent import AgentLike, make_agent
from uttt_env.players.names import AgentName, names_a_file, without_trust
from uttt_env.players.opinions import checked_opinion


def load_opponents(
    settings: Settings, given: Mapping[str, AgentLike], folder: RunFolder
) -> dict[str, Agent]:
    """Each is loaded once, here, so that none can turn into a file that the run has written."""
    if settings.self_play and names_a_file(SELF):
        advice = (
            f"the opponent {SELF} is the policy itself; for your model of that name, write ./{SELF}"
        )
        warnings.warn(advice, UtttWarning, stacklevel=1)
    return {name: _load(name, given, settings, folder) for name in settings.evaluation_opponents}


def load_teacher(
    settings: Settings, given: Mapping[str, AgentLike], folder: RunFolder
) -> Agent | None:
    """The teacher, once it has answered under the run's rules."""
    if settings.teacher is None:
        return None
    teacher = _load(settings.teacher, given, settings, folder)
    if not teacher.takes_openings:
        raise OptionError(f"{teacher.name} tracks its own moves, so it cannot be a teacher")
    prepare(teacher, settings.rules)
    warn_of_caveats(teacher, settings.rules)
    games = Games(2, settings.rules, random_opening=4, seed=0)
    teacher.choose_each(games)
    if teacher.has_opinion:
        checked_opinion(teacher, Batch.of(games))
    return teacher


def _load(
    name: str, given: Mapping[str, AgentLike], settings: Settings, folder: RunFolder
) -> Agent:
    """Only the caller can trust a model, so its spelling wins over the run's stored one."""
    agent = {without_trust(key): each for key, each in given.items()}.get(without_trust(name), name)
    if name not in settings.kept:
        return make_agent(agent)
    copy = replace(AgentName.parse(settings.kept[name]), wrappers="")
    if copy.path is None or copy.runs_code:
        raise FileError(f"{folder.path}: the copy of {name} is no model")
    kept = copy.at(folder / KEPT_OPPONENTS / copy.path.name)
    return make_agent(f"{AgentName.of(agent).wrappers}{kept}")


def plan_copies(settings: Settings, folder: RunFolder) -> tuple[Settings, dict[Path, str]]:
    """A copy of each agent's file that the new run replaces, for `--resume` to load."""
    kept, copies = {}, dict[Path, str]()
    for number, name in enumerate(filter(None, [*settings.opponents, settings.teacher])):
        found = AgentName.parse(name)
        if name != SELF and found.path and folder.owns(found.path):
            copy = copies.setdefault(found.path, f"{KEPT_OPPONENTS}/{number}{found.path.suffix}")
            kept[name] = str(found.at(Path(copy)))
    return replace(settings, kept=kept), copies


def make_copies(copies: Mapping[Path, str], folder: Path) -> None:
    for source, name in copies.items():
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(source, folder / name)
