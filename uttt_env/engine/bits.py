"""Sets of nine cells, or nine boards, as 9-bit integers in reading order."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from uttt_env.arrays import Array

FULL = 0b111_111_111
BAND = 27  # cells in three boards side by side

# Rows, then columns, then diagonals: `line-builder` depends on this order.
LINES = np.array([0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124], np.int16)

_SETS = np.arange(FULL + 1)
MEMBERS = (_SETS[:, None] >> np.arange(9) & 1).astype(np.int8)  # (512, 9) of 0 and 1
SIZE = MEMBERS.sum(axis=1).astype(np.uint8)
NTH = np.ascontiguousarray(np.argsort(-MEMBERS, kind="stable"), np.uint8)  # members, lowest first
HAS_LINE = (_SETS[:, None] & LINES == LINES).any(axis=1)
# The cells that would each give a set a line.
COMPLETING = (HAS_LINE[_SETS[:, None] | 1 << np.arange(9)] @ (1 << np.arange(9))).astype(np.int16)


def _unpack_band(_context: Any, target_type: Any, _start: Any, _bits: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        target, start, bits = arguments
        array = context.make_array(target_type)(context, builder, target)
        if context.enable_boundscheck:
            last = builder.add(start, start.type(BAND - 1))
            cgutils.do_boundscheck(context, builder, last, array.nitems)
        # Two overlapping stores of 16 bytes cover the 27 without touching a neighbour.
        for offset in (0, BAND - 16):
            half = builder.trunc(builder.lshr(bits, bits.type(offset)), ir.IntType(16))
            flags = builder.bitcast(half, ir.VectorType(ir.IntType(1), 16))
            cells = builder.zext(flags, ir.VectorType(ir.IntType(8), 16))
            address = builder.gep(array.data, [builder.add(start, start.type(offset))])
            builder.store(cells, builder.bitcast(address, cells.type.as_pointer()), align=1)

    return types.void(target_type, types.int64, types.int64), generate


# unpack_band(target, start, bits) writes 27 bits as 27 bytes of a contiguous int8 array, from its
# flat index `start`. It is vector code by hand because a loop over cells dominated the step.
unpack_band = cast(Callable[[Array, int, int], None], intrinsic(_unpack_band))
