"""The rules. Everything that plays a move calls these."""

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.bits import COMPLETING, FULL, HAS_LINE, NTH, SINGLES, SIZE
from uttt_env.engine.jit import kernel
from uttt_env.engine.state import (
    ACTION_AT,
    ANY_BOARD,
    BOARD_OF,
    CELL_OF,
    CELLS,
    CLOSED,
    DRAW,
    FILLER_WINS,
    FORCED,
    LAST_MOVE,
    MARKS,
    MOVER,
    NO_MOVE,
    RESULT,
    TIE_TO_LAST_MOVER,
    TIE_TO_MOST_BOARDS,
    TIEBREAK,
    UNDECIDED,
    WON,
    X_WINS,
    copy_state,
    marks,
)

ILLEGAL = -1
OUTLOOKS = DRAW + 1, ANY_BOARD + 1, FULL + 1  # the ranges of an outlook's three parts
_SENT_TO = np.array([*SINGLES, FULL], np.int16)  # playable boards, by state[FORCED]


@kernel
def playable_boards(state: Array) -> int:
    # Without a branch, because whether a move is free cannot be predicted.
    open_boards = _SENT_TO[state[FORCED]] & ~state[CLOSED]
    return int(open_boards * (state[RESULT] == UNDECIDED))


@kernel
def empty_cells(state: Array, board: int) -> int:
    return int(FULL & ~(state[MARKS + board] | state[MARKS + 9 + board]))


@kernel
def is_legal(state: Array, action: int) -> bool:
    if not 0 <= action < CELLS:
        return False
    board, cell = BOARD_OF[action], CELL_OF[action]
    board_is_playable = (playable_boards(state) >> board) & 1
    cell_is_empty = (empty_cells(state, board) >> cell) & 1
    return bool(board_is_playable & cell_is_empty)


@kernel
def list_moves(state: Array, actions: Array) -> int:
    """Write the legal actions, board by board, and return their number."""
    count = 0
    boards = playable_boards(state)
    for board in NTH[boards, : SIZE[boards]]:
        cells = empty_cells(state, board)
        for cell in NTH[cells, : SIZE[cells]]:
            actions[count] = ACTION_AT[board, cell]
            count += 1
    return count


@kernel
def play(state: Array, action: int) -> None:
    """Play a legal action."""
    mover, board, cell = state[MOVER] & 1, BOARD_OF[action], CELL_OF[action]
    state[MARKS + 9 * mover + board] |= 1 << cell
    has_line = HAS_LINE[marks(state, mover, board)]
    if has_line or empty_cells(state, board) == 0:
        state[CLOSED] |= 1 << board
        if has_line or state[FILLER_WINS]:
            state[WON + mover] |= 1 << board
        state[RESULT] = verdict(state, mover)
    state[FORCED] = ANY_BOARD if (state[CLOSED] >> cell) & 1 else cell
    state[MOVER] = 1 - mover
    state[LAST_MOVE] = action


@kernel
def verdict(state: Array, last_mover: int) -> int:
    """The result that the won and closed boards imply."""
    own, other = state[WON + last_mover], state[WON + 1 - last_mover]
    if HAS_LINE[own]:
        return X_WINS + last_mover
    if state[CLOSED] != FULL:
        return UNDECIDED
    if state[TIEBREAK] == TIE_TO_LAST_MOVER:
        return X_WINS + last_mover
    if state[TIEBREAK] == TIE_TO_MOST_BOARDS and SIZE[own] != SIZE[other]:
        return X_WINS + (last_mover if SIZE[own] > SIZE[other] else 1 - last_mover)
    return DRAW


@kernel
def winning_move(state: Array) -> int:
    """A move whose line of cells completes a line of boards, or NO_MOVE."""
    mover = state[MOVER] & 1
    boards = COMPLETING[state[WON + mover] & FULL] & playable_boards(state)
    while boards:
        board = NTH[boards, 0]
        cells = COMPLETING[marks(state, mover, board)] & empty_cells(state, board)
        if cells:
            return int(ACTION_AT[board, NTH[cells, 0]])
        boards &= boards - 1
    return NO_MOVE


@kernel
def open_cells(state: Array) -> int:
    """How many empty cells the open boards have, which bounds the moves that are left."""
    total = 0
    for board in range(9):
        if not (state[CLOSED] >> board) & 1:
            total += SIZE[empty_cells(state, board)]
    return total


@kernel
def outlook(state: Array) -> int:
    """An outlook packs the result, the forced board and its empty cells into one integer."""
    board = state[FORCED]
    cells = 0 if board == ANY_BOARD else empty_cells(state, board)
    return int((state[RESULT] * OUTLOOKS[1] + board) * OUTLOOKS[2] + cells)


@kernel
def try_move(state: Array, action: int) -> int:
    """Play `action` and return the new outlook, or return ILLEGAL."""
    if not is_legal(state, action):
        return ILLEGAL
    play(state, action)
    return outlook(state)


@kernel
def replay(state: Array, actions: Array) -> None:
    for action in actions:
        play(state, action)


@kernel
def perft(states: Array, actions: Array, untried: Array) -> int:
    """Sequences of len(states) moves from states[0].

    The rest is stack space, a row a ply: actions (depth, 81), untried (depth,).
    """
    total = ply = 0
    untried[0] = list_moves(states[0], actions[0])
    while ply >= 0:
        if ply == len(states) - 1 or untried[ply] == 0:
            total += untried[ply]
            ply -= 1
        else:
            untried[ply] -= 1
            copy_state(states[ply], states[ply + 1])
            play(states[ply + 1], actions[ply, untried[ply]])
            ply += 1
            untried[ply] = list_moves(states[ply], actions[ply])
    return total
