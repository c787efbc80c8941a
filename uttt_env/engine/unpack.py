"""Bits to bytes as vector code by hand, because a loop over cells dominated the step."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from uttt_env.arrays import Array

WORD = 32


def _unpack_word(_context: Any, target_type: Any, _start: Any, _bits: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        target, start, bits = arguments
        array = context.make_array(target_type)(context, builder, target)
        if context.enable_boundscheck:
            last = builder.add(start, start.type(WORD - 1))
            cgutils.do_boundscheck(context, builder, last, array.nitems)
        word = builder.trunc(bits, ir.IntType(WORD))
        flags = builder.bitcast(word, ir.VectorType(ir.IntType(1), WORD))
        cells = builder.zext(flags, ir.VectorType(ir.IntType(8), WORD))
        address = builder.gep(array.data, [start])
        builder.store(cells, builder.bitcast(address, cells.type.as_pointer()), align=1)

    return types.void(target_type, types.int64, types.int64), generate


# unpack_word(target, start, bits) writes the lowest 32 bits as 32 bytes of a contiguous int8
# array, from its flat index `start`.
unpack_word = cast(Callable[[Array, int, int], None], intrinsic(_unpack_word))
