"""Observations and masks, written a band of three boards at a time."""

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.bits import BAND, FULL, MEMBERS, unpack_band
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import empty_cells, playable_boards
from uttt_env.engine.state import ACTION_AT, CELLS, CLOSED, MOVER, WON, marks

OWN_MARKS, OTHER_MARKS, LEGAL_CELLS, OWN_BOARDS, OTHER_BOARDS, DRAWN_BOARDS = range(6)
PLANES = (6, 9, 9)
FEATURES = 6 * CELLS

# A board's cells as bits of its band, were it the leftmost board.
_IN_BAND = (MEMBERS @ (1 << ACTION_AT[0].astype(np.int32))).astype(np.int32)
# Every cell of some of a band's three boards.
_WHOLE_BOARDS = MEMBERS[:8, :3] @ (_IN_BAND[FULL] << np.array([0, 3, 6]))


@kernel
def observe(state: Array, player: int, planes: Array, mask: Array) -> None:
    """Write what `player` sees into contiguous int8 arrays of 486 and 81 cells."""
    playable = playable_boards(state) if state[MOVER] == player else 0
    own_boards, other_boards = state[WON + player], state[WON + 1 - player]
    drawn_boards = state[CLOSED] & ~(own_boards | other_boards)
    for band in range(3):
        own = other = empty = 0
        for column in range(3):
            board = 3 * band + column
            own |= _IN_BAND[marks(state, player, board)] << 3 * column
            other |= _IN_BAND[marks(state, 1 - player, board)] << 3 * column
            empty |= _IN_BAND[empty_cells(state, board)] << 3 * column
        legal = empty & _cells_of(playable, band)
        start = BAND * band
        unpack_band(planes, start + CELLS * OWN_MARKS, own)
        unpack_band(planes, start + CELLS * OTHER_MARKS, other)
        unpack_band(planes, start + CELLS * LEGAL_CELLS, legal)
        unpack_band(planes, start + CELLS * OWN_BOARDS, _cells_of(own_boards, band))
        unpack_band(planes, start + CELLS * OTHER_BOARDS, _cells_of(other_boards, band))
        unpack_band(planes, start + CELLS * DRAWN_BOARDS, _cells_of(drawn_boards, band))
        unpack_band(mask, start, legal)


@kernel
def _cells_of(boards: int, band: int) -> int:
    return int(_WHOLE_BOARDS[boards >> 3 * band & 0b111])


@kernel
def observe_movers(states: Array, planes: Array, masks: Array) -> None:
    """Observe each game from the side to move: planes (n, 486), masks (n, 81)."""
    for game in range(len(states)):
        observe(states[game], states[game, MOVER] & 1, planes[game], masks[game])
