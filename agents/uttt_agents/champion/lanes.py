"""The network's inner loop as vector code, which LLVM on its own leaves at half the width."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from uttt_env.arrays import Array

LANES = 32  # int16 in a cache line
ONE = 255  # the hidden layer's 1.0

_SHORTS = ir.VectorType(ir.IntType(16), LANES)
_PRODUCTS = ir.VectorType(ir.IntType(32), LANES)
_SUMS = ir.VectorType(ir.IntType(32), LANES // 2)


def _clip(builder: Any, levels: Any) -> Any:
    for comparison, limit in (("<", _SHORTS([0] * LANES)), (">", _SHORTS([ONE] * LANES))):
        levels = builder.select(builder.icmp_signed(comparison, levels, limit), limit, levels)
    return levels


def _multiply_and_add_pairs(builder: Any, left: Any, right: Any) -> Any:
    """In the form that LLVM compiles to x86's one pmaddwd instruction."""
    products = builder.mul(builder.sext(left, _PRODUCTS), builder.sext(right, _PRODUCTS))
    even, odd = (_SUMS(list(range(first, LANES, 2))) for first in (0, 1))
    return builder.add(*(builder.shuffle_vector(products, products, half) for half in (even, odd)))


def _weigh_squares(_context: Any, hidden: Any, old: Any, new: Any, turn: Any, output: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = [
            context.make_array(kind)(context, builder, row)
            for kind, row in zip(signature.args, arguments, strict=True)
        ]
        starts = [builder.bitcast(row.data, _SHORTS.as_pointer()) for row in rows]
        sums = cgutils.alloca_once_value(builder, _SUMS(None))
        width = rows[0].nitems
        with cgutils.for_range(builder, builder.udiv(width, width.type(LANES))) as loop:
            hidden, old, new, turn, output = (
                builder.load(builder.gep(start, [loop.index]), align=2) for start in starts
            )
            levels = _clip(builder, builder.add(builder.sub(hidden, old), builder.add(new, turn)))
            terms = _multiply_and_add_pairs(builder, builder.mul(levels, output), levels)
            builder.store(builder.add(builder.load(sums), terms), sums)
        add_lanes = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(_SUMS.element, [_SUMS]),
            f"llvm.vector.reduce.add.v{_SUMS.count}i32",
        )
        return builder.call(add_lanes, [builder.load(sums)])

    return types.int32(hidden, old, new, turn, output), generate


# weigh_squares(hidden, old, new, turn, output) is clip(hidden - old + new + turn, 0, ONE) ** 2
# @ output, for contiguous int16 rows of one length, which is a multiple of LANES.
weigh_squares = cast(Callable[[Array, Array, Array, Array, Array], int], intrinsic(_weigh_squares))
