"""What long jobs share: their history, their settings, and outputs that may fail."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from platform import python_version
from typing import Any

from uttt_env.errors import FileError, MissingExtraError, OptionError, UtttWarning
from uttt_env.support import files

SETTINGS, HISTORY, LOGS = "settings.json", "progress.csv", "tensorboard"

Row = dict[str, float]  # one periodic evaluation, by the columns of progress.csv


@contextlib.contextmanager
def optional_output() -> Iterator[None]:
    """Around the writing of a plot, a log or the like, whose failure must not end a job."""
    try:
        yield
    except (FileError, MissingExtraError, OSError) as error:
        warnings.warn(
            f"a snapshot, a plot or a log was not written: {error}", UtttWarning, stacklevel=1
        )


def check_unchanged(stored: Mapping[str, object], asked: Mapping[str, object]) -> None:
    """Refuse to resume a run under other settings than it began with."""
    for name, value in asked.items():
        if stored.get(name) != value:
            raise OptionError(
                f"the run began with {name} {stored.get(name)}, so it cannot resume with {value}"
            )


def checked_history(document: dict[str, Any], counter: str) -> list[Row]:
    """The "history" of a checkpoint: rows of numbers, each with "minutes" and `counter`."""
    history = files.field(document, "history", list)
    for row in history:
        whole = isinstance(row, dict) and {"minutes", counter} <= row.keys()
        if not (whole and all(isinstance(value, int | float) for value in row.values())):
            raise FileError('"history" is damaged')
    return history


def given(**options: Any) -> dict[str, Any]:
    """The options that the caller gave: those that are not None."""
    return {name: value for name, value in options.items() if value is not None}


def versions(*packages: str) -> dict[str, str]:
    names = ("uttt-env", "numpy", "numba", *packages)
    return {"python": python_version()} | {name: version(name) for name in names}
