"""Reading a stored run, and checking that it is the one that the caller means."""

from collections.abc import Mapping, Sequence
from typing import Any

from uttt_agents import runs
from uttt_agents.checkpoints import Checkpoint
from uttt_agents.runs import RunFolder
from uttt_agents.training.registry import ALGORITHMS
from uttt_agents.training.settings import Settings
from uttt_env.errors import OptionError
from uttt_env.players.names import AgentName
from uttt_env.support import files


def stored_run(
    folder: RunFolder, asked: dict[str, Any], hyperparameters: Mapping[str, Any]
) -> tuple[Settings, Checkpoint]:
    paths = [folder / name for algorithm in ALGORITHMS.values() for name in algorithm.checkpoints]
    checkpoint = Checkpoint.read(next((path for path in paths if path.exists()), paths[0]))
    with files.reading(checkpoint.path):
        settings = Settings.from_json(checkpoint.settings)
    runs.check_unchanged(vars(settings), asked)
    runs.check_unchanged(settings.hyperparameters, settings.method.checked_values(hyperparameters))
    if settings.has_own_network and "policy" not in asked:
        raise _name_again(folder, "--policy", [settings.policy])
    runs_code = any(AgentName.parse(name).runs_code for name in settings.opponents)
    if runs_code and "opponents" not in asked:
        raise _name_again(folder, "--opponent", settings.opponents)
    return settings, checkpoint


def _name_again(folder: RunFolder, flag: str, names: Sequence[str]) -> OptionError:
    again = " ".join(f"{flag} {name}" for name in names)
    return OptionError(f"{folder.path}: a run never loads code by itself; name it again: {again}")
