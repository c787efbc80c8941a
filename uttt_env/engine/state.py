"""The layout of a game: one row of int16, 64 bytes."""

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.jit import kernel

# Offsets into the row.
MARKS = 0  # 18 cell sets, at MARKS + 9 * player + board
WON = 18  # 2 board sets, at WON + player
CLOSED = 20  # the boards that are won or full
MOVER = 21  # a player: 0 for X, 1 for O
FORCED = 22  # the board in play, or ANY_BOARD
RESULT = 23
LAST_MOVE = 24  # an action, or NO_MOVE
FILLER_WINS = 25  # rule: a full board with no line goes to whoever filled it
TIEBREAK = 26  # rule: what nine closed boards with no line mean
WIDTH = 32

UNDECIDED, X_WINS, O_WINS, DRAW = range(4)  # a player's win is X_WINS + player
TIE_IS_DRAW, TIE_TO_LAST_MOVER, TIE_TO_MOST_BOARDS = range(3)
ANY_BOARD = 9
NO_MOVE = -1
CELLS = 81

# An action is 9 * row + column on the whole grid.
ACTION_AT = np.arange(CELLS, dtype=np.uint8).reshape(3, 3, 3, 3).swapaxes(1, 2).reshape(9, 9)
BOARD_OF, CELL_OF = np.divmod(ACTION_AT.argsort(axis=None).astype(np.uint8), 9)


def new_states(count: int) -> Array:
    """Uninitialised rows, (count, WIDTH)."""
    return np.empty((count, WIDTH), np.int16)


@kernel
def copy_state(source: Array, target: Array) -> None:
    for offset in range(WIDTH):
        target[offset] = source[offset]


@kernel
def marks(state: Array, player: int, board: int) -> int:
    return int(state[MARKS + 9 * player + board] & 0b111_111_111)


@kernel
def outcome(state: Array, player: int) -> int:
    """+1 if `player` has won, -1 if it has lost, otherwise 0."""
    return int(state[RESULT] == X_WINS + player) - int(state[RESULT] == O_WINS - player)
