"""The exact endgame solver: alpha-beta over win, draw and loss, with a table of bounds."""

import math
import time
from typing import Any, NamedTuple

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.bits import COMPLETING, FULL, HAS_LINE
from uttt_env.engine.chance import scramble
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import empty_cells, list_moves, play, winning_move
from uttt_env.engine.state import (
    BOARD_OF,
    CELL_OF,
    CELLS,
    CLOSED,
    FILLER_WINS,
    FORCED,
    MOVER,
    NO_MOVE,
    RESULT,
    TIE_IS_DRAW,
    TIEBREAK,
    UNDECIDED,
    WON,
    copy_state,
    marks,
    new_states,
    outcome,
)
from uttt_env.game import Game
from uttt_env.support import checks
from uttt_env.support.threads import stop_if_given_up

MOST_SOLVABLE_CELLS = 36  # with more open cells than this, trying is a waste of time
_OPEN = 2  # in place of a value: the position has moves left to try
_NODES_BETWEEN_CLOCK_CHECKS = 10_000  # about a millisecond
_TABLE_SIZE = 1 << 21
_BOUNDS = np.dtype([("key", np.uint64), ("lower", np.int8), ("upper", np.int8)], align=True)
_FRAME = np.dtype(
    [("key", np.uint64)]
    + [(name, np.int64) for name in ("alpha", "beta", "best", "tried", "moves")]
)


class Stack(NamedTuple):
    """A row for each ply, so that a depth-first search can stop at any node and go on later."""

    states: Array  # (plies + 1, WIDTH)
    actions: Array  # (plies, 81)
    frames: Array  # (plies,) each search's own record
    ply: Array  # (1,)


def new_stack(plies: int, frame: np.dtype[Any]) -> Stack:
    actions, frames = np.empty((plies, CELLS), np.uint8), np.empty(plies, frame)
    return Stack(new_states(plies + 1), actions, frames, np.zeros(1, np.int64))


class Solver:
    """Solves positions one after another, remembering what it proved on the way."""

    def __init__(self) -> None:
        self.nodes = 0  # searched so far, rounded up for each position
        self._table = np.zeros(_TABLE_SIZE, _BOUNDS)
        self._stack = new_stack(CELLS + 1, _FRAME)

    def value(
        self, state: Array, deadline: float = math.inf, nodes: float = math.inf
    ) -> int | None:
        """1, 0 or -1 for the side to move.

        None if `time.perf_counter` passes `deadline`, or once `self.nodes` has reached `nodes`.
        """
        self._stack.states[0], self._stack.ply[0] = state, 0
        value = _enter(self._stack, self._table, 0, -1, 1)
        while value == _OPEN:
            if time.perf_counter() >= deadline or self.nodes >= nodes:
                return None
            stop_if_given_up()
            value = _search(self._stack, self._table, _NODES_BETWEEN_CLOCK_CHECKS)
            self.nodes += _NODES_BETWEEN_CLOCK_CHECKS
        return value


def solve(game: Game, seconds: float = math.inf) -> int | None:
    """The result of perfect play in `game` for its mover: 1, 0 or -1, or None after `seconds`."""
    seconds = checks.number("seconds", seconds, -math.inf, math.inf)
    return Solver().value(game.state, time.perf_counter() + seconds)


@kernel
def _search(stack: Stack, table: Array, nodes: int) -> int:
    """Go on for that many nodes. Returns the root's value, or _OPEN."""
    ply = stack.ply[0]
    for _ in range(nodes):
        frame = stack.frames[ply]
        copy_state(stack.states[ply], stack.states[ply + 1])
        play(stack.states[ply + 1], stack.actions[ply, frame.tried])
        frame.tried += 1
        ply += 1
        value = _enter(stack, table, ply, -frame.beta, -max(frame.alpha, frame.best))
        while value != _OPEN:
            if ply == 0:
                return value
            ply -= 1
            value = _absorb(stack.frames, table, ply, -value)
    stack.ply[0] = ply
    return _OPEN


@kernel
def _enter(stack: Stack, table: Array, ply: int, alpha: int, beta: int) -> int:
    """A value that settles this window without search, or else _OPEN with the frame made ready."""
    state, frame = stack.states[ply], stack.frames[ply]
    mover = state[MOVER] & 1
    if state[RESULT] != UNDECIDED:
        return outcome(state, mover)
    if winning_move(state) != NO_MOVE:
        return 1
    lower, upper = -int(_could_win(state, 1 - mover)), int(_could_win(state, mover))
    frame.key = _key(state)
    known = table[frame.key % np.uint64(_TABLE_SIZE)]
    if known.key == frame.key:
        lower, upper = max(lower, known.lower), min(upper, known.upper)
    if lower >= beta or lower == upper:
        return lower
    if upper <= alpha:
        return upper
    frame.alpha, frame.beta = max(alpha, lower), min(beta, upper)
    frame.best, frame.tried = lower, 0
    frame.moves = list_moves(state, stack.actions[ply])
    _order(state, stack.actions[ply, : frame.moves])
    return _OPEN


@kernel
def _absorb(frames: Array, table: Array, ply: int, value: int) -> int:
    """Record one move's value. Returns the node's own value once that is known, or _OPEN."""
    frame = frames[ply]
    frame.best = max(frame.best, value)
    if frame.best < frame.beta and frame.tried < frame.moves:
        return _OPEN
    known = table[frame.key % np.uint64(_TABLE_SIZE)]
    if known.key != frame.key:
        known.key, known.lower, known.upper = frame.key, -1, 1
    if frame.best > frame.alpha:
        known.lower = frame.best
    if frame.best < frame.beta:
        known.upper = frame.best
    return int(frame.best)


@kernel
def _could_win(state: Array, player: int) -> bool:
    within_reach = (state[WON + player] | ~state[CLOSED]) & FULL
    return bool(state[TIEBREAK] != TIE_IS_DRAW or HAS_LINE[within_reach])


@kernel
def _key(state: Array) -> np.uint64:
    """A hash of all that still matters: the marks in closed boards do not."""
    rules = state[FILLER_WINS] | (state[TIEBREAK] << 1)
    turn = state[MOVER] | (state[FORCED] << 1) | (rules << 5)
    boards = state[CLOSED] | (state[WON] << 9) | (state[WON + 1] << 18)
    key = scramble(np.uint64(turn | (boards << 8)))
    for board in range(9):
        if not (state[CLOSED] >> board) & 1:
            cells = marks(state, 0, board) | (marks(state, 1, board) << 9)
            key = scramble(key + np.uint64(cells))
    return key


@kernel
def _order(state: Array, actions: Array) -> None:
    """Insertion sort, the likeliest good move first: there are few moves."""
    for placed in range(1, len(actions)):
        action, slot = actions[placed], placed
        score = _ordering_score(state, action)
        while slot > 0 and _ordering_score(state, actions[slot - 1]) < score:
            actions[slot] = actions[slot - 1]
            slot -= 1
        actions[slot] = action


@kernel
def _ordering_score(state: Array, action: int) -> int:
    """Taking a board is good; giving away a free move, or a board to take, is bad."""
    mover, board, target = state[MOVER] & 1, BOARD_OF[action], CELL_OF[action]
    takes_its_board = (COMPLETING[marks(state, mover, board)] >> target) & 1
    score = 2 if takes_its_board else 0
    if (state[CLOSED] >> target) & 1:
        return score - 3
    winning_replies = COMPLETING[marks(state, 1 - mover, target)] & empty_cells(state, target)
    return score - 1 if winning_replies else score
