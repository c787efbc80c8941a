"""Reading a stored run, and checking that it is the one that the caller means."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from uttt_agents import runs
from uttt_agents.array_files import read_arrays
from uttt_agents.runs import RunFolder
from uttt_agents.training.hyperparameters import (
    checked_values,
)
from uttt_agents.training.settings import FORMAT, RUN_ATTRIBUTE, VERSION, Settings
from uttt_env.errors import FileError, OptionError
from uttt_env.players.names import AgentName
from uttt_env.support import files

_CHECKPOINTS = "model.zip", "checkpoint.zip", "checkpoint.npz"


def stored_run(
    folder: RunFolder, asked: dict[str, Any], hyperparameters: Mapping[str, Any]
) -> tuple[Settings, dict[str, Any], Path]:
    """The settings of the run in `folder`, what else its checkpoint says, and that file."""
    paths = [folder / name for name in _CHECKPOINTS]
    path = next((path for path in paths if path.exists()), paths[0])
    with files.reading(path):
        about = files.check_document(_read_about(path), FORMAT, VERSION)
        settings = Settings.from_json(files.field(about, "settings", dict))
        history = runs.checked_history(about, "steps")
        last = history[-1]["minutes"] if history else 0.0  # version 1 has no other clock
        about["minutes"] = files.field({"minutes": last} | about, "minutes", float)
    runs.check_unchanged(vars(settings), asked)
    runs.check_unchanged(
        settings.hyperparameters, checked_values(settings.algorithm, hyperparameters)
    )
    if settings.has_own_network and "policy" not in asked:
        raise _name_again(folder, "--policy", [settings.policy])
    if "opponents" not in asked and any(
        AgentName.parse(each).runs_code for each in settings.opponents
    ):
        raise _name_again(folder, "--opponent", settings.opponents)
    return settings, about, path


def _read_about(path: Path) -> object:
    if path.suffix == ".npz":
        about = read_arrays(path, FORMAT)[0]
        if not isinstance(about, dict) or about.get("format") != FORMAT:
            raise FileError("it was not made by uttt train; try uttt selfplay --resume")
        return about
    try:
        with zipfile.ZipFile(path) as archive:
            files.check_model_archive(archive, path)
            return json.loads(archive.read("data"))[RUN_ATTRIBUTE]
    except KeyError:
        raise FileError("it was not made by uttt train, so it cannot be resumed") from None
    except (OSError, FileError):
        raise
    except Exception as error:  # zipfile, zlib and json each raise kinds of their own
        raise FileError(f"damaged model: {error}") from error


def _name_again(folder: RunFolder, flag: str, names: Sequence[str]) -> OptionError:
    again = " ".join(f"{flag} {name}" for name in names)
    return OptionError(f"{folder.path}: a run never loads code by itself; name it again: {again}")
