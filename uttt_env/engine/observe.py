"""Observations and masks."""

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.bits import FULL, MEMBERS
from uttt_env.engine.intrinsics import prefetch_row, spread_marks
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import playable_boards
from uttt_env.engine.state import BOARD_OF, CELLS, CLOSED, MARKS, MOVER, WON

OWN_MARKS, OTHER_MARKS, LEGAL_CELLS, OWN_BOARDS, OTHER_BOARDS, DRAWN_BOARDS = range(6)
PLANES = (6, 9, 9)
OBSERVATION_SIZE = 6 * CELLS

# For each set of boards, the plane of all their cells.
_BOARD_PLANES = np.ascontiguousarray(MEMBERS[:, BOARD_OF])
_GAMES_AHEAD = 3


@kernel
def observe(state: Array, player: int, planes: Array, mask: Array) -> None:
    """Write what `player` sees into contiguous int8 arrays (6, 9, 9) and (81,)."""
    playable = playable_boards(state) * (state[MOVER] == player)
    own_boards, other_boards = state[WON + player], state[WON + 1 - player]
    drawn_boards = state[CLOSED] & ~(own_boards | other_boards)
    own_sets, other_sets = MARKS + 9 * player, MARKS + 9 * (1 - player)
    spread_marks(state, own_sets, other_sets, _BOARD_PLANES[playable & FULL], planes, mask)
    _write_boards(planes, OWN_BOARDS, own_boards)
    _write_boards(planes, OTHER_BOARDS, other_boards)
    _write_boards(planes, DRAWN_BOARDS, drawn_boards)


@kernel
def observe_movers(states: Array, planes: Array, masks: Array) -> None:
    """Observe each game from the side to move: planes (n, 6, 9, 9), masks (n, 81)."""
    for game in range(len(states)):
        prefetch_row(planes, game + _GAMES_AHEAD, OBSERVATION_SIZE)
        prefetch_row(masks, game + _GAMES_AHEAD, CELLS)
        observe(states[game], states[game, MOVER] & 1, planes[game], masks[game])


@kernel
def _write_boards(planes: Array, plane: int, boards: int) -> None:
    ready = _BOARD_PLANES[boards & FULL]
    for cell in range(CELLS):
        planes.flat[CELLS * plane + cell] = ready[cell]
