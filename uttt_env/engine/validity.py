"""Whether rows from outside are safe to hand to the other kernels."""

from uttt_env.arrays import Array
from uttt_env.engine.batch import ALL_ACCEPTED
from uttt_env.engine.bits import FULL, HAS_LINE
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import verdict
from uttt_env.engine.state import (
    ANY_BOARD,
    CELLS,
    CLOSED,
    FILLER_WINS,
    FORCED,
    LAST_MOVE,
    MARKS,
    MOVER,
    NO_MOVE,
    O_WINS,
    RESULT,
    TIEBREAK,
    UNDECIDED,
    WON,
)


@kernel
def first_malformed(states: Array, empty: Array) -> int:
    """The index of the first row that is no position under the rules of the row `empty`."""
    for game in range(len(states)):
        state = states[game]
        same_rules = state[FILLER_WINS] == empty[FILLER_WINS] and state[TIEBREAK] == empty[TIEBREAK]
        if not (same_rules and _in_range(state) and _boards_agree(state) and _turn_agrees(state)):
            return game
    return ALL_ACCEPTED


@kernel
def _in_range(state: Array) -> bool:
    for offset in range(MARKS, CLOSED + 1):
        if not 0 <= state[offset] <= FULL:
            return False
    turn_in_range = 0 <= state[MOVER] <= 1 and 0 <= state[FORCED] <= ANY_BOARD
    return bool(turn_in_range and NO_MOVE <= state[LAST_MOVE] < CELLS)


@kernel
def _boards_agree(state: Array) -> bool:
    x_lines = o_lines = full = 0
    for board in range(9):
        x_marks, o_marks = state[MARKS + board], state[MARKS + 9 + board]
        if x_marks & o_marks:
            return False
        x_lines |= int(HAS_LINE[x_marks]) << board
        o_lines |= int(HAS_LINE[o_marks]) << board
        full |= int((x_marks | o_marks) == FULL) << board
    x_won, o_won, closed = state[WON], state[WON + 1], x_lines | o_lines | full
    owned = closed if state[FILLER_WINS] else x_lines | o_lines
    lines_won = (x_lines & ~x_won) == 0 and (o_lines & ~o_won) == 0
    return bool(
        state[CLOSED] == closed and (x_won | o_won) == owned and not x_won & o_won and lines_won
    )


@kernel
def _turn_agrees(state: Array) -> bool:
    mover, implied = state[MOVER], verdict(state, 1 - state[MOVER])
    forfeited = implied == UNDECIDED and state[RESULT] == O_WINS - mover
    sent_to_closed_board = (state[CLOSED] >> state[FORCED]) & 1
    already_won = HAS_LINE[state[WON + mover]]
    return bool(
        (state[RESULT] == implied or forfeited) and not (sent_to_closed_board or already_won)
    )
