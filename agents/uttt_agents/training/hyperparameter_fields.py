"""Declaring, checking and describing the fields of an algorithm's hyperparameters."""

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from uttt_env.support import checks


class Hyperparameters:
    """The base of frozen dataclasses whose fields are made by `hyperparameter`.

    A field that the user leaves out is None until a run's `Config` is resolved.
    """

    __dataclass_fields__: ClassVar[dict[str, "dataclasses.Field[Any]"]]


Kind = TypeVar("Kind", bound=type[Hyperparameters])


def hyperparameter(usual: float, lowest: float, highest: float, meaning: str) -> Any:
    """`usual` is its value in a run that is given no options."""
    about = {"usual": usual, "range": (lowest, highest), "meaning": meaning}
    return dataclasses.field(default=None, metadata=about)


def usual_values(kind: type[Hyperparameters]) -> dict[str, float]:
    return {field.name: field.metadata["usual"] for field in dataclasses.fields(kind)}


def checked_values(
    algorithm: str, kind: type[Hyperparameters], values: Mapping[str, Any]
) -> dict[str, Any]:
    """`values`, which may be text, each converted to its field's type and within its range."""
    fields = kind.__dataclass_fields__
    return {
        name: _checked_value(fields[checks.choice(f"{algorithm} setting", name, fields)], value)
        for name, value in values.items()
    }


def help_lines(kind: type[Hyperparameters], values: Mapping[str, float]) -> list[str]:
    """A line for each field, with its value and its meaning."""
    fields = dataclasses.fields(kind)
    return [f"{f'{f.name}={values[f.name]:g}':<21}{f.metadata['meaning']}" for f in fields]


def documented(kind: Kind) -> Kind:
    """Add the fields to the class's docstring, for `help` and notebooks."""
    kind.__doc__ = (
        f"{kind.__doc__}\n\nA field that you leave out is None, and the run fits it to its network "
        "and length.\nThese are the values of a run without options:\n    "
    ) + "\n    ".join(help_lines(kind, usual_values(kind)))
    return kind


def _checked_value(field: "dataclasses.Field[Any]", value: Any) -> float:
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = float(value)
    lowest, highest = field.metadata["range"]
    if field.type is not int:
        return checks.number(field.name, value, lowest, highest)
    is_whole = isinstance(value, float) and value.is_integer()
    return checks.integer(field.name, int(value) if is_whole else value, lowest, highest)
