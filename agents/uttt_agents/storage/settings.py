"""A long job's settings: those that were given, and those that it began with."""

from collections.abc import Mapping
from importlib.metadata import version
from platform import python_version
from typing import Any

from uttt_env.errors import OptionError


def check_unchanged(stored: Mapping[str, object], asked: Mapping[str, object]) -> None:
    """Refuse to resume a run under other settings than it began with."""
    for name, value in asked.items():
        if stored.get(name) != value:
            raise OptionError(
                f"the run began with {name} {stored.get(name)}, so it cannot resume with {value}"
            )


def given(**options: Any) -> dict[str, Any]:
    """The options that the caller gave: those that are not None."""
    return {name: value for name, value in options.items() if value is not None}


def versions(*packages: str) -> dict[str, str]:
    names = ("uttt-env", "numpy", "numba", *packages)
    return {"python": python_version()} | {name: version(name) for name in names}
