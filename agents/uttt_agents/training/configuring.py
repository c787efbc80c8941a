"""Reading a stored run, to resume it or to start from it."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from uttt_agents.storage.checkpoints import Checkpoint
from uttt_agents.storage.run_folder import RunFolder
from uttt_agents.storage.settings import check_unchanged
from uttt_agents.training.algorithms import ALGORITHMS
from uttt_agents.training.config import Settings
from uttt_env.errors import FileError, OptionError, UtttWarning
from uttt_env.players.names import AgentName, without_trust
from uttt_env.rules import same_game
from uttt_env.support import files


def stored_run(
    folder: RunFolder, asked: dict[str, Any], hyperparameters: Mapping[str, Any]
) -> tuple[Settings, Checkpoint]:
    settings, checkpoint = _read(folder)
    check_unchanged(_without_trust(vars(settings)), _without_trust(asked))
    check_unchanged(settings.hyperparameters, settings.method.checked_values(hyperparameters))
    if settings.has_own_network and "policy" not in asked:
        raise _name_again(folder, "--policy", [settings.policy])
    runs_code = any(AgentName.parse(name).runs_code for name in settings.opponents)
    if runs_code and "opponents" not in asked:
        raise _name_again(folder, "--opponent", settings.opponents)
    if settings.teacher and AgentName.parse(settings.teacher).runs_code and "teacher" not in asked:
        raise _name_again(folder, "--teacher", [settings.teacher])
    return settings, checkpoint


def starting_from(init: str, asked: dict[str, Any]) -> tuple[Settings, Checkpoint]:
    """A new run's settings, with the rules and network of `init` unless others are asked for."""
    folder = RunFolder(init)
    if not folder.path.is_dir():
        raise FileError(
            f"{init}: --init takes the folder of a run of uttt train; "
            "for a .pt file, write --policy FILE.py:NAME:WEIGHTS"
        )
    if not any(path.exists() for path in _checkpoints(folder)):
        raise FileError(f"{init}: it holds no run of uttt train")
    source, checkpoint = _read(folder)
    inherited: dict[str, Any] = {"rules": source.rules, "earlier_teachers": source.teachers}
    settings = Settings(**inherited | asked)
    if "policy" not in asked:
        if source.has_own_network:
            raise _name_again(folder, "--policy", [source.policy])
        if source.method.checkpoints != settings.method.checkpoints:
            raise OptionError(
                f"{init} holds the built-in network of {source.algorithm}, which "
                f"{settings.algorithm} cannot train; pass --algorithm {source.algorithm}"
            )
        settings = replace(settings, policy=source.policy)
    if not (source.has_own_network or settings.has_own_network):
        known = source.hyperparameters
        shape = {name: known[name] for name in settings.method.network_shape if name in known}
        settings = replace(settings, hyperparameters=shape | settings.hyperparameters)
    if not same_game(source.rules, settings.rules):
        advice = f"{init} was made for {source.rules} rules, but goes on under {settings.rules}"
        warnings.warn(advice, UtttWarning, stacklevel=1)
    return settings, checkpoint


def _without_trust(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A model is the same opponent or teacher with `trusted:` as without."""
    plain = dict(settings)
    if plain.get("teacher"):
        plain["teacher"] = without_trust(plain["teacher"])
    if "opponents" in plain:
        plain["opponents"] = tuple(map(without_trust, plain["opponents"]))
    return plain


def _checkpoints(folder: RunFolder) -> list[Path]:
    return [folder / name for algorithm in ALGORITHMS.values() for name in algorithm.checkpoints]


def _read(folder: RunFolder) -> tuple[Settings, Checkpoint]:
    paths = _checkpoints(folder)
    checkpoint = Checkpoint.read(next((path for path in paths if path.exists()), paths[0]))
    with files.reading(checkpoint.path):
        return Settings.from_json(checkpoint.settings), checkpoint


def _name_again(folder: RunFolder, flag: str, names: Sequence[str]) -> OptionError:
    again = " ".join(f"{flag} {name}" for name in names)
    return OptionError(f"{folder.path}: a run never loads code by itself; name it again: {again}")
