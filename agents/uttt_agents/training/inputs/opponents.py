"""The opponents and the teacher of a `uttt train` run, also those whose files the run replaces."""

import shutil
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from uttt_agents.storage.run_files import KEPT_OPPONENTS
from uttt_agents.storage.run_folder import RunFolder
from uttt_agents.training.algorithms import SELF
from uttt_agents.training.config import Config
from uttt_agents.training.configuring import Request
from uttt_env.errors import FileError, OptionError, UtttWarning
from uttt_env.games import Games
from uttt_env.players.agent import Agent, Batch, checked_opinion, prepare, warn_of_caveats
from uttt_env.players.make_agent import AgentLike, make_agent
from uttt_env.players.names import AgentName, names_a_file, without_trust
from uttt_env.rules import Rules


def load_agents(config: Config[Any], request: Request, folder: RunFolder) -> dict[str, Agent]:
    """The opponents and the teacher, by name.

    Each is loaded once, here, so that none can turn into a file that the run has written.
    """
    if config.self_play and names_a_file(SELF):
        advice = (
            f"the opponent {SELF} is the policy itself; for your model of that name, write ./{SELF}"
        )
        warnings.warn(advice, UtttWarning, stacklevel=1)
    # Only the caller can trust a model, so the caller's spelling wins over the stored one.
    named = request.evaluation_opponents_by_name() + request.opponents_by_name()
    given = {without_trust(name): agent for name, agent in named}
    agents = {
        name: _load(name, given.get(without_trust(name), name), config, folder)
        for name in config.evaluation_opponents
    }
    if config.teacher is not None:
        teacher = config.teacher if request.teacher is None else request.teacher
        agents[config.teacher] = _load(config.teacher, teacher, config, folder)
        _check_teacher(agents[config.teacher], config.rules)
    return agents


def _check_teacher(teacher: Agent, rules: Rules) -> None:
    if not teacher.takes_openings:
        raise OptionError(f"{teacher.name} tracks its own moves, so it cannot be a teacher")
    prepare(teacher, rules)
    warn_of_caveats(teacher, rules)
    games = Games(2, rules, random_opening=4, seed=0)
    teacher.choose_each(games)
    if teacher.has_opinion:
        checked_opinion(teacher, Batch.of(games))


def _load(name: str, agent: AgentLike, config: Config[Any], folder: RunFolder) -> Agent:
    if name not in config.kept:
        return make_agent(agent)
    copy = replace(AgentName.parse(config.kept[name]), wrappers="")
    if copy.path is None or copy.runs_code:
        raise FileError(f"{folder.path}: the copy of {name} is no model")
    kept = copy.at(folder / KEPT_OPPONENTS / copy.path.name)
    return make_agent(f"{AgentName.of(agent).wrappers}{kept}")


def plan_copies(config: Config[Any], folder: RunFolder) -> tuple[Config[Any], dict[Path, str]]:
    """Which agents' files the new run replaces, and so must copy for `--resume` to load."""
    kept, copies = {}, dict[Path, str]()
    names = *config.opponents, config.teacher, *config.evaluate_against
    for number, name in enumerate(filter(None, names)):
        found = AgentName.parse(name)
        if name != SELF and found.path and folder.owns(found.path):
            copy = copies.setdefault(found.path, f"{KEPT_OPPONENTS}/{number}{found.path.suffix}")
            kept[name] = str(found.at(Path(copy)))
    return replace(config, kept=kept), copies


def make_copies(copies: Mapping[Path, str], folder: Path) -> None:
    for source, name in copies.items():
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(source, folder / name)
