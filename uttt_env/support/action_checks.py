"""Validation of the actions that callers pass in."""

import operator
import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uttt_env.errors import InvalidActionError
from uttt_env.support.checks import as_int

_INT64 = np.dtype(np.int64)
_PLAIN_INTEGERS = int, np.int64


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
