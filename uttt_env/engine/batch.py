"""Kernels over many games: playing both sides, and checking rows that come from outside."""

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.bits import FULL, HAS_LINE
from uttt_env.engine.chance import between, deal, scramble
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import is_legal, play, verdict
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
    WIDTH,
    WON,
    outcome,
)

ALL_ACCEPTED = -1


@kernel
def play_all(states: Array, actions: Array, rewards: Array, ended: Array) -> int:
    """Play every action, or none and return the index of the first illegal one."""
    for game in range(len(states)):
        if not is_legal(states[game], actions[game]):
            return game
    for game in range(len(states)):
        state = states[game]
        mover = state[MOVER]
        play(state, actions[game])
        rewards[game], ended[game] = outcome(state, mover), state[RESULT] != UNDECIDED
    return ALL_ACCEPTED


@kernel
def play_each(states: Array, actions: Array, legal: Array) -> None:
    """Play actions[i] in states[i] where it is legal, and write to legal[i] whether it was."""
    for game in range(len(states)):
        legal[game] = is_legal(states[game], actions[game])
        if legal[game]:
            play(states[game], actions[game])


@kernel
def deal_some(
    states: Array,
    games: Array,
    shortest: Array,
    longest: Array,
    empty: Array,
    random_starter: bool,
    stream: Array,
    scratch: Array,
) -> None:
    """Start games[i] with from shortest[i] to longest[i] random moves.

    `scratch` has room for a row and then an opening.
    """
    for index, game in enumerate(games):
        opening = scratch[WIDTH : WIDTH + between(stream, shortest[index], longest[index])]
        deal(states[game], empty, random_starter, opening, stream, scratch)


@kernel
def deal_where(
    states: Array,
    chosen: Array,
    shortest: int,
    longest: int,
    empty: Array,
    random_starter: bool,
    stream: Array,
    scratch: Array,
) -> None:
    """`deal_some` for a mask and one range: the fast path of every self-play step."""
    for game in range(len(states)):
        if chosen[game]:
            opening = scratch[WIDTH : WIDTH + between(stream, shortest, longest)]
            deal(states[game], empty, random_starter, opening, stream, scratch)


@kernel
def position_key(state: Array) -> np.uint64:
    """A hash of the marks, the boards, the turn and the result, which come before the last move."""
    key = np.uint64(0)
    for offset in range(0, LAST_MOVE, 3):
        fields = state[offset] | (state[offset + 1] << 16) | (state[offset + 2] << 32)
        key = scramble(key + np.uint64(fields | (1 << 48)))
    return key


@kernel
def position_keys(states: Array, keys: Array) -> None:
    for game in range(len(states)):
        keys[game] = position_key(states[game])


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
