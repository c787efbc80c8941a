"""The opponents of a `uttt train` run, also those whose files the run replaces."""

import shutil
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from uttt_agents.runs import RunFolder
from uttt_agents.training.registry import KEPT_OPPONENTS
from uttt_agents.training.settings import SELF, Settings
from uttt_env.errors import FileError, UtttWarning
from uttt_env.players.agent import Agent
from uttt_env.players.names import AgentName, names_a_file
from uttt_env.players.opponents import AgentLike, make_agent


def load_opponents(
    settings: Settings, given: Mapping[str, AgentLike], folder: RunFolder
) -> dict[str, Agent]:
    """Each is loaded once, here, so that none can turn into a file that the run has written."""
    if settings.self_play and names_a_file(SELF):
        advice = (
            f"the opponent {SELF} is the policy itself; for your model of that name, write ./{SELF}"
        )
        warnings.warn(advice, UtttWarning, stacklevel=1)
    agents = {}
    for name in settings.yardsticks:
        source = given.get(name, name)
        if name in settings.kept:
            copy = AgentName.parse(settings.kept[name])
            if copy.path is None or copy.runs_code:
                raise FileError(f"{folder.path}: the copy of the opponent {name} is no model")
            source = str(copy.at(folder / KEPT_OPPONENTS / copy.path.name))
        agents[name] = make_agent(source)
    return agents


def plan_copies(settings: Settings, folder: RunFolder) -> tuple[Settings, dict[Path, str]]:
    """A copy of each opponent's file that the new run replaces, for `--resume` to load."""
    kept, copies = {}, dict[Path, str]()
    for number, name in enumerate(settings.opponents):
        found = AgentName.parse(name)
        if name != SELF and found.path and folder.owns(found.path):
            copy = copies.setdefault(found.path, f"{KEPT_OPPONENTS}/{number}{found.path.suffix}")
            kept[name] = str(found.at(Path(copy)))
    return replace(settings, kept=kept), copies


def make_copies(copies: Mapping[Path, str], folder: Path) -> None:
    for source, name in copies.items():
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(source, folder / name)
