"""An array as a list of its rows, which `np.stack` puts together again in one copy."""

import operator
from typing import Any

import numpy as np

from uttt_env.arrays import Array


def stackable_rows(array: Array) -> list[Array]:
    """`list(array)`. Stacking it row by row would be half of MaskablePPO's time in our step."""
    first, *others = array
    leader = first.view(_FirstRow)
    leader.array, leader.others = array, others
    return [leader, *others]


class _FirstRow(np.ndarray):
    """NumPy lets any one argument take over a function (NEP 18)."""

    array: Array
    others: list[Array] | None = None  # and so in all that is derived from the row

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.stack and len(args) == 1 and not kwargs and self._leads(args[0]):
            return self.array.copy()
        return super().__array_function__(function, types, args, kwargs)

    def __array_wrap__(self, result: Any, *_details: Any) -> Any:
        return np.asarray(result)[()]  # so that a sum is a number, as that of any other row is

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.view(np.ndarray).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))

    def _leads(self, rows: Any) -> bool:
        if self.others is None or len(rows) != len(self.array) or rows[0] is not self:
            return False
        return all(map(operator.is_, rows[1:], self.others))
