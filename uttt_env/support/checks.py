"""Validation of the options and actions that callers pass in, with errors that name the choices."""

import numbers
import operator
import re
import reprlib
from collections.abc import Collection
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from uttt_env.errors import InvalidActionError, OptionError

Choice = TypeVar("Choice")
_INT64 = np.dtype(np.int64)
_PLAIN_INTEGERS = int, np.int64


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


def checked_action(value: Any) -> int:
    number = operator.index(value) if type(value) in _PLAIN_INTEGERS else as_int(value)
    if number is None or not 0 <= number <= 80:
        raise InvalidActionError(f"an action is an integer from 0 to 80, not {reprlib.repr(value)}")
    return number


def checked_actions(values: Any, count: int) -> NDArray[np.int64]:
    """`count` integers as a contiguous array. Their range is for the step to check."""
    if type(values) is np.ndarray and values.dtype is _INT64 and values.shape == (count,):
        return np.ascontiguousarray(values)
    if isinstance(values, list | tuple):  # NumPy would turn a bool among integers into one
        for index, value in enumerate(values):
            number = as_int(value)
            if number is None or abs(number) >= 2**63:
                shown = reprlib.repr(value)
                raise InvalidActionError(f"actions[{index}] is {shown}, no integer from 0 to 80")
    array = np.asarray(values)
    if array.shape != (count,):
        raise InvalidActionError(f"actions must have shape ({count},), not {array.shape}")
    if array.dtype.kind not in "iu" and count:
        raise InvalidActionError(f"actions[0] is of type {array.dtype}, no integer from 0 to 80")
    return np.ascontiguousarray(array, np.int64)


def matching(pattern: str, text: str | None, usage: str) -> re.Match[str]:
    """The setting in an agent's name. The error says `usage`."""
    if parts := re.fullmatch(pattern, text or "", re.S):
        return parts
    raise OptionError(usage if text is None else f"{usage}, not {text!r}")
