"""Validation of what callers pass in, with errors that name the valid choices."""

import contextlib
import numbers
import operator
import reprlib
import sys
from collections.abc import Collection, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from uttt_env.errors import InvalidActionError, MissingExtraError, NotationError, OptionError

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


def action(value: Any) -> int:
    number = operator.index(value) if type(value) in _PLAIN_INTEGERS else as_int(value)
    if number is None or not 0 <= number <= 80:
        raise InvalidActionError(f"an action is an integer from 0 to 80, not {reprlib.repr(value)}")
    return number


def actions(values: Any, count: int) -> NDArray[np.int64]:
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


@contextlib.contextmanager
def naming(place: str) -> Iterator[None]:
    """Puts `place` in front of the message of a notation error."""
    try:
        yield
    except NotationError as error:
        raise NotationError(f"{place}: {error}") from error


@contextlib.contextmanager
def extra(name: str) -> Iterator[None]:
    """Around imports of optional packages: turns a missing one into its install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed; in the uttt-env folder run: pip install ".[{name}]"'
        ) from error


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a terminal shows and never obeys it."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def fit_for_stdout(text: str) -> str:
    """`text` with whatever standard output cannot encode spelled out, so that `print` takes it."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
