"""Validation of the options that callers pass in, with errors that name the valid choices."""

import numbers
import operator
import reprlib
from collections.abc import Collection
from typing import Any, TypeVar

import numpy as np

from uttt_env.errors import OptionError

Choice = TypeVar("Choice")


def choice(name: str, value: object, choices: Collection[Choice]) -> Choice:
    for candidate in choices:
        if isinstance(value, type(candidate)) and value == candidate:
            return candidate
    listed = ", ".join(map(str, choices))
    raise OptionError(f"unknown {name} {reprlib.repr(value)}; choose from {listed}")


def integer(name: str, value: object, lowest: int, highest: int | None = None) -> int:
    number = as_int(value)
    if number is None or number < lowest or (highest is not None and number > highest):
        span = f"of at least {lowest}" if highest is None else f"from {lowest} to {highest:,}"
        raise OptionError(f"{name} must be an integer {span}, not {reprlib.repr(value)}")
    return number


def number(name: str, value: float, lowest: float, highest: float) -> float:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and lowest <= value <= highest):  # also refuses NaN
        shown = value if is_number else reprlib.repr(value)
        raise OptionError(f"{name} must be from {lowest:g} to {highest:g}, not {shown}")
    return float(value)


def as_int(value: Any) -> int | None:
    """The value of a Python, NumPy or torch integer, or of a 0-d array of one. Bools are not."""
    if isinstance(value, np.integer):
        return int(value)
    if isinstance(value, bool) or "bool" in str(getattr(value, "dtype", "")):
        return None
    try:
        return operator.index(value)
    except TypeError:
        return None


def given(**options: Any) -> dict[str, Any]:
    """The options that the caller gave: those that are not None."""
    return {name: value for name, value in options.items() if value is not None}
