"""The 93-digit position: 81 cells, 9 boards, the side to move, the forced board, the result."""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from uttt_env.arrays import Array
from uttt_env.engine.batch import ALL_ACCEPTED, first_malformed
from uttt_env.engine.bits import FULL, HAS_LINE, MEMBERS, SINGLES
from uttt_env.engine.moves import verdict
from uttt_env.engine.state import (
    ANY_BOARD,
    CLOSED,
    DRAW,
    FORCED,
    MARKS,
    MOVER,
    O_WINS,
    RESULT,
    UNDECIDED,
    WIDTH,
    WON,
    X_WINS,
)
from uttt_env.errors import NotationError, OptionError
from uttt_env.rules import PLAYERS, Rules

LENGTH = 93
_ALLOWED = ["012"] * 81 + ["0123"] * 9 + ["12", "0123456789", "0123"]
_MEANING = ("undecided", "won by X", "won by O", "drawn")


def cell_digits(state: Array) -> Array:
    """(9, 9) by board and cell: 0 empty, 1 X, 2 O."""
    x_marks, o_marks = MEMBERS[state[MARKS : MARKS + 18]].reshape(2, 9, 9)
    return np.asarray(x_marks + 2 * o_marks)


def board_digits(state: Array) -> Array:
    """(9,) by board: 0 open, 1 won by X, 2 won by O, 3 drawn."""
    return np.asarray(
        3 * MEMBERS[state[CLOSED]] - 2 * MEMBERS[state[WON]] - MEMBERS[state[WON + 1]]
    )


def format_position(state: Array) -> str:
    tail = state[MOVER] + 1, state[FORCED], state[RESULT]
    return "".join(map(str, [*cell_digits(state).flat, *board_digits(state), *tail]))


def parse_position(text: str, rules: Rules) -> Array:
    """The engine's row for a position whose parts agree with each other under `rules`."""
    digits = _digits(text)
    state: Array = states_from_digits(digits[None], rules)[0]
    cells, boards = digits[:81], digits[81:90]
    for board in range(9):
        _check_board(state, board, boards[board], rules)
    _check_turn(state, (cells == 1).sum(), (cells == 2).sum())
    _check_result(state, rules)
    return state


def states_from_digits(digits: Array, rules: Rules) -> Array:
    """Rows for the digits (n, 93) of positions, unchecked."""
    cells, boards = digits[:, :81].reshape(-1, 9, 9), digits[:, 81:90]
    states = np.tile(rules.empty_state(), (len(digits), 1))
    for player in range(2):
        states[:, MARKS + 9 * player : MARKS + 9 * player + 9] = (cells == player + 1) @ SINGLES
        states[:, WON + player] = (boards == X_WINS + player) @ SINGLES
    states[:, CLOSED] = (boards != UNDECIDED) @ SINGLES
    states[:, MOVER], states[:, FORCED], states[:, RESULT] = (digits[:, 90:] - [1, 0, 0]).T
    return states


def parse_start(text: str, rules: Rules) -> Array:
    """The row of a position that play can go on from."""
    state = parse_position(text, rules)
    if state[RESULT] != UNDECIDED:
        raise NotationError("the game is over in that position, so no episode can start from it")
    return state


def checked_states(states: ArrayLike, rules: Rules) -> Array:
    """Rows that come from a caller, as contiguous (n, WIDTH) int16 which kernels can trust."""
    given = np.asarray(states)
    if given.ndim != 2 or given.shape[1] != WIDTH or given.dtype.kind not in "iu":
        raise OptionError(f"a state is a row of {WIDTH} integers, as Game.state gives it")
    rows = given if given.dtype == np.int16 else given.astype(np.int64).clip(-2, FULL + 1)
    rows = np.require(rows, np.int16, ["C", "W"])
    bad = first_malformed(rows, _empty_state(rules))
    if bad != ALL_ACCEPTED:
        raise OptionError(f"state {bad} is malformed, or was not made under {rules} rules")
    return rows


_empty_state = functools.cache(Rules.empty_state)


def _digits(text: str) -> Array:
    if not isinstance(text, str):
        raise NotationError(f"a position is a string of 93 digits, not {type(text).__name__}")
    text = "".join(text.removeprefix("\ufeff").split())
    if len(text) != LENGTH:
        raise NotationError(f"a position has 93 digits, not {len(text)} characters")
    for place, (digit, allowed) in enumerate(zip(text, _ALLOWED, strict=True), 1):
        if digit not in allowed:
            raise NotationError(
                f"digit {place} of the position is {digit!r}; it must be one of {allowed}"
            )
    return np.array([int(digit) for digit in text])


def _check_board(state: Array, board: int, stated: int, rules: Rules) -> None:
    x_marks, o_marks = state[MARKS + board], state[MARKS + 9 + board]
    if HAS_LINE[x_marks] and HAS_LINE[o_marks]:
        raise NotationError(f"both players have a line in board {board} (counting from 0)")
    if HAS_LINE[x_marks] or HAS_LINE[o_marks]:
        possible = [X_WINS if HAS_LINE[x_marks] else O_WINS]
    elif (x_marks | o_marks) == FULL:
        possible = [X_WINS, O_WINS] if rules.full_board == "filler" else [DRAW]
    else:
        possible = [UNDECIDED]
    if stated not in possible:
        raise NotationError(
            f"the position calls board {board} (counting from 0) {_MEANING[stated]}, but under "
            f"{rules} rules its cells make it {' or '.join(_MEANING[code] for code in possible)}"
        )


def _check_turn(state: Array, x_count: int, o_count: int) -> None:
    movers_lead = (x_count - o_count) * (-1 if state[MOVER] else 1)
    if movers_lead not in (0, -1):
        raise NotationError(
            f"{PLAYERS[state[MOVER]]} cannot be to move with {x_count} X and {o_count} O marks"
        )
    forced = state[FORCED]
    if forced != ANY_BOARD and (state[CLOSED] >> forced) & 1:
        raise NotationError(f"the forced board {forced} is closed; write 9 for a free move")


def _check_result(state: Array, rules: Rules) -> None:
    mover = int(state[MOVER])
    if HAS_LINE[state[WON + mover]]:
        raise NotationError(f"{PLAYERS[mover]} has three boards in a row but is to move")
    implied = verdict(state, 1 - mover)
    if state[RESULT] != implied:
        raise NotationError(
            f"the position calls the game {_MEANING[state[RESULT]]}, "
            f"but under {rules} rules its boards make it {_MEANING[implied]}"
        )


@contextlib.contextmanager
def naming_errors(place: str) -> Iterator[None]:
    """Puts `place` in front of the message of a notation error."""
    try:
        yield
    except NotationError as error:
        raise NotationError(f"{place}: {error}") from error
