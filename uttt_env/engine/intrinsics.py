"""Hand-written LLVM code for observations, where a loop over the cells would dominate the step."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from uttt_env.arrays import Array
from uttt_env.engine.jit import kernel
from uttt_env.engine.state import BOARD_OF, CELL_OF, CELLS

_LANES = 32
# Three vectors cover the 81 cells; the last overlaps, so as not to touch a neighbour.
_STARTS = 0, _LANES, CELLS - _LANES
_CELLS = ir.VectorType(ir.IntType(8), _LANES)
_EIGHT_BOARDS = ir.VectorType(ir.IntType(8), 16)
_INDICES = ir.VectorType(ir.IntType(32), _LANES)
_CACHE_LINE = 64  # bytes
_INT = ir.IntType(32)
_FOR_WRITING, _INTO_EVERY_CACHE, _AS_DATA = _INT(1), _INT(3), _INT(1)


def _address(builder: Any, array: Any, index: Any, vector: Any) -> Any:
    offset = ir.IntType(64)(index) if isinstance(index, int) else index
    return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())


def _marked(builder: Any, state: Any, first_set: Any, start: int) -> Any:
    """Whether each cell from `start` on is marked: fetch the byte that has its bit, and test it."""
    first_board = 0 if start == 0 else 1  # no vector needs both board 0 and board 8
    offset = builder.add(first_set, first_set.type(first_board))
    sets = builder.load(_address(builder, state, offset, _EIGHT_BOARDS), align=2)
    boards, cells = (table[start : start + _LANES].tolist() for table in (BOARD_OF, CELL_OF))
    which_bytes = [2 * (b - first_board) + c // 8 for b, c in zip(boards, cells, strict=True)]
    holders = builder.shuffle_vector(sets, sets, _INDICES(which_bytes))
    bits = builder.and_(holders, _CELLS([1 << (cell % 8) for cell in cells]))
    return builder.zext(builder.icmp_unsigned("!=", bits, _CELLS(None)), _CELLS)


def _spread_marks(
    _context: Any, state: Any, _own: Any, _other: Any, playable: Any, planes: Any, mask: Any
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        state, playable, planes, mask = (
            context.make_array(signature.args[at])(context, builder, arguments[at])
            for at in (0, 3, 4, 5)
        )
        if context.enable_boundscheck:
            for array, size in (planes, 3 * CELLS), (mask, CELLS):
                cgutils.do_boundscheck(context, builder, array.nitems.type(size - 1), array.nitems)
        for start in _STARTS:
            own, other = (_marked(builder, state, first_set, start) for first_set in arguments[1:3])
            in_play = builder.load(_address(builder, playable, start, _CELLS), align=1)
            legal = builder.and_(in_play, builder.not_(builder.or_(own, other)))
            for plane, cells in enumerate((own, other, legal)):
                target = _address(builder, planes, CELLS * plane + start, _CELLS)
                builder.store(cells, target, align=1)
            builder.store(legal, _address(builder, mask, start, _CELLS), align=1)

    if any(array.layout != "C" for array in (state, playable, planes, mask)):
        return None  # numba then refuses the call
    return types.void(state, types.int64, types.int64, playable, planes, mask), generate


# spread_marks(state, own, other, playable, planes, mask) writes the first three planes and the
# mask. `own` and `other` are where each side's nine sets start in the row `state`, and `playable`
# is a plane of the boards in play.
spread_marks = cast(
    Callable[[Array, int, int, Array, Array, Array], None], intrinsic(_spread_marks)
)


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
