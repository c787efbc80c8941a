"""Observations and masks. A plane is three bands, each the 27 cells of three boards as bits."""

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.bits import FULL, MEMBERS
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import playable_boards
from uttt_env.engine.state import ACTION_AT, CELLS, CLOSED, MOVER, WON, marks
from uttt_env.engine.unpack import WORD, unpack_word

OWN_MARKS, OTHER_MARKS, LEGAL_CELLS, OWN_BOARDS, OTHER_BOARDS, DRAWN_BOARDS = range(6)
PLANES = (6, 9, 9)
OBSERVATION_SIZE = 6 * CELLS
Bands = tuple[int, int, int]

_BAND = 27
# A board's cells as bits of its band, were it the leftmost board.
_IN_BAND = (MEMBERS @ (1 << ACTION_AT[0].astype(np.int32))).astype(np.int32)
# Every cell of some of a band's three boards.
_WHOLE_BOARDS = MEMBERS[:8, :3] @ (_IN_BAND[FULL] << np.array([0, 3, 6]))


@kernel
def observe(state: Array, player: int, planes: Array, mask: Array) -> None:
    """Write what `player` sees into contiguous int8 arrays of 486 and 81 cells."""
    own, other = _marks_of(state, player), _marks_of(state, 1 - player)
    playable = _cells_of(playable_boards(state) if state[MOVER] == player else 0)
    legal = (
        playable[0] & ~(own[0] | other[0]),
        playable[1] & ~(own[1] | other[1]),
        playable[2] & ~(own[2] | other[2]),
    )
    own_boards, other_boards = state[WON + player], state[WON + 1 - player]
    drawn_boards = state[CLOSED] & ~(own_boards | other_boards)
    _write(planes, OWN_MARKS, own)
    _write(planes, OTHER_MARKS, other)
    _write(planes, LEGAL_CELLS, legal)
    _write(planes, OWN_BOARDS, _cells_of(own_boards))
    _write(planes, OTHER_BOARDS, _cells_of(other_boards))
    _write(planes, DRAWN_BOARDS, _cells_of(drawn_boards))
    _write(mask, 0, legal)


@kernel
def observe_movers(states: Array, planes: Array, masks: Array) -> None:
    """Observe each game from the side to move: planes (n, 486), masks (n, 81)."""
    for game in range(len(states)):
        observe(states[game], states[game, MOVER] & 1, planes[game], masks[game])


@kernel
def _marks_of(state: Array, player: int) -> Bands:
    return _band(state, player, 0), _band(state, player, 3), _band(state, player, 6)


@kernel
def _band(state: Array, player: int, left_board: int) -> int:
    left = _IN_BAND[marks(state, player, left_board)]
    middle = _IN_BAND[marks(state, player, left_board + 1)]
    right = _IN_BAND[marks(state, player, left_board + 2)]
    return int(left | (middle << 3) | (right << 6))


@kernel
def _cells_of(boards: int) -> Bands:
    top, middle, bottom = boards & 0b111, (boards >> 3) & 0b111, (boards >> 6) & 0b111
    return _WHOLE_BOARDS[top], _WHOLE_BOARDS[middle], _WHOLE_BOARDS[bottom]


@kernel
def _write(planes: Array, plane: int, bands: Bands) -> None:
    """Three words cover the 81 cells; the last overlaps, so as not to touch a neighbour."""
    top, middle, bottom = bands
    upper, lower = top | (middle << _BAND), middle | (bottom << _BAND)
    start, last = CELLS * plane, CELLS - WORD
    unpack_word(planes, start, upper)
    unpack_word(planes, start + WORD, lower >> (WORD - _BAND))
    unpack_word(planes, start + last, lower >> (last - _BAND))
