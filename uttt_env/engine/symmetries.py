"""Tables for the eight symmetries of the board, and a game's row under one of them."""

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.bits import LINES, MEMBERS, NTH, SINGLES
from uttt_env.engine.state import ANY_BOARD, CLOSED, FORCED, LAST_MOVE, MARKS, NO_MOVE, WON


def sources(side: int) -> Array:
    """(8, side * side): the cell of a square grid that each symmetry brings to each cell."""
    grid = np.arange(side * side, dtype=np.uint8).reshape(side, side)
    return np.array([np.rot90(g, k).ravel() for g in (grid, grid[:, ::-1]) for k in range(4)])


# Each table has a row for each symmetry. A target is where the symmetry takes a cell.
CELL_SOURCES, ACTION_SOURCES = sources(3), sources(9)
_CELL_TARGETS, ACTION_TARGETS = CELL_SOURCES.argsort(), ACTION_SOURCES.argsort()
_TURNED_SETS = np.array([MEMBERS[:, row] @ SINGLES for row in CELL_SOURCES], np.int16)

# The member of each set that the symmetry puts first in reading order.
FIRST_WHEN_TURNED = np.take_along_axis(CELL_SOURCES, NTH[_TURNED_SETS, 0], axis=1)
# The lines that the symmetry takes to those of LINES, in that order.
LINES_WHEN_TURNED = np.array([MEMBERS[LINES][:, row] @ SINGLES for row in _CELL_TARGETS], np.int16)


def turned_states(states: Array, symmetry: int) -> Array:
    """The rows of the same games, had every move been played under `symmetry`."""
    sets, boards = _TURNED_SETS[symmetry], CELL_SOURCES[symmetry]
    turned = states.copy()
    for marks in MARKS, MARKS + 9:
        turned[:, marks : marks + 9] = sets[states[:, marks + boards]]
    turned[:, WON : CLOSED + 1] = sets[states[:, WON : CLOSED + 1]]
    turned[:, FORCED] = np.append(_CELL_TARGETS[symmetry], ANY_BOARD)[states[:, FORCED]]
    turned[:, LAST_MOVE] = np.append(ACTION_TARGETS[symmetry], NO_MOVE)[states[:, LAST_MOVE]]
    return turned
