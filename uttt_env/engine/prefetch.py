"""A hint to the processor, for kernels whose output is too large for its nearest caches."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from uttt_env.arrays import Array
from uttt_env.engine.jit import kernel

_CACHE_LINE = 64  # bytes
_INT = ir.IntType(32)
_FOR_WRITING, _INTO_EVERY_CACHE, _AS_DATA = _INT(1), _INT(3), _INT(1)


@kernel
def prefetch_row(rows: Array, row: int, row_bytes: int) -> None:
    """Say that a row of a contiguous int8 array is soon to be written. It may lie past the end."""
    for offset in range(0, row_bytes, _CACHE_LINE):
        _prefetch(rows, row * row_bytes + offset)


def _declare_prefetch(_context: Any, array: Any, _offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.gep(data, [arguments[1]])
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(hint, [address, _FOR_WRITING, _INTO_EVERY_CACHE, _AS_DATA])

    return types.void(array, types.int64), generate


_prefetch = cast(Callable[[Array, int], None], intrinsic(_declare_prefetch))
