"""What a user may set with `--set NAME=VALUE`: the fields of an algorithm's dataclass."""

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Protocol, TypeVar, runtime_checkable

from uttt_env.errors import OptionError
from uttt_env.support import checks


@runtime_checkable
class Hyperparameters(Protocol):
    """A dataclass whose fields were made by `hyperparameter`."""

    __dataclass_fields__: ClassVar[dict[str, Any]]


Kind = TypeVar("Kind", bound=type[Hyperparameters])


def hyperparameter(default: Any, lowest: float, highest: float, meaning: str) -> Any:
    return dataclasses.field(
        default=default, metadata={"range": (lowest, highest), "help": meaning}
    )


def checked_value(field: "dataclasses.Field[Any]", value: Any) -> float:
    """`value`, which may be text, of the field's type and within its range."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = float(value)
    lowest, highest = field.metadata["range"]
    if field.type is not int:
        return checks.number(field.name, value, lowest, highest)
    is_whole = isinstance(value, float) and value.is_integer()
    return checks.integer(field.name, int(value) if is_whole else value, lowest, highest)


def as_mapping(given: Hyperparameters | Mapping[str, Any] | None) -> dict[str, Any]:
    return dataclasses.asdict(given) if isinstance(given, Hyperparameters) else dict(given or {})


def parse_assignments(assignments: list[str]) -> dict[str, str]:
    for text in assignments:
        if "=" not in text:
            raise OptionError(f"--set takes NAME=VALUE, as in learning_rate=1e-3, not {text!r}")
    pairs = (text.split("=", 1) for text in assignments)
    return {name.strip().replace("-", "_"): value for name, value in pairs}


def help_lines(kind: type[Hyperparameters]) -> list[str]:
    """A line of help for each field."""
    fields = dataclasses.fields(kind)
    return [f"{f'{f.name}={f.default:g}':<21}{f.metadata['help']}" for f in fields]


def documented(kind: Kind) -> Kind:
    """Put those lines into the class's docstring too, for `help` and notebooks."""
    kind.__doc__ = "\n    ".join([f"{kind.__doc__}\n\nAttributes:", *help_lines(kind)])
    return kind
