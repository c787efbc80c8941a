"""What `MoveNetwork` is told of a board. No feature changes under a symmetry of the board."""

import functools

import numpy as np

from uttt_agents.networks import patterns
from uttt_agents.networks.patterns import OTHER, OWN
from uttt_env.arrays import Array
from uttt_env.engine.bits import COMPLETING, FULL, HAS_LINE, LINES, MEMBERS, SINGLES, SIZE

# For each cell, or board: is it a corner, an edge, or the centre?
PLACES = np.eye(3, dtype=np.float32)[[0, 1, 0, 1, 2, 1, 0, 1, 0]]
EDGE_KINDS = 5


@functools.cache
def board_kinds() -> tuple[Array, Array]:
    """The distinct rows of features, and each pattern's row."""
    empty = 9 - SIZE[OWN | OTHER].astype(int)
    fullness = empty / 6, empty == 1, empty == 2, empty == 3
    of_open_boards = np.column_stack([_prospects(OWN, OTHER), _prospects(OTHER, OWN), *fullness])
    features = np.zeros((patterns.PATTERNS, of_open_boards.shape[1] + 3), np.float32)
    features[: patterns.DRAWN_BOARD, :-3] = of_open_boards
    features[patterns.DRAWN_BOARD :, -3:] = np.eye(3)
    distinct, rows = np.unique(features, axis=0, return_inverse=True)
    return distinct, rows.reshape(-1)


def marked_patterns() -> Array:
    """(PATTERNS, 9): the pattern of an open board once the mover has marked that cell."""
    own, other = (OWN[:, None] | SINGLES) & ~OTHER[:, None], OTHER[:, None]
    marked = patterns.BY_CODE[patterns.TERNARY[own] + 2 * patterns.TERNARY[other]]
    marked[(own | other) == FULL] = patterns.DRAWN_BOARD
    marked[HAS_LINE[own]] = patterns.OWN_BOARD
    return np.pad(marked, [(0, 3), (0, 0)])


def edge_weights() -> Array:
    """(PATTERNS, EDGE_KINDS, 9): how strongly each cell ties its board to the one it leads to.

    The kinds: the cell is empty; it wins the board, for each side; it makes a threat, for each.
    """
    empty = MEMBERS[FULL & ~(OWN | OTHER)]
    wins, threats = [], []
    for own, other in (OWN, OTHER), (OTHER, OWN):
        wins.append(empty * MEMBERS[COMPLETING[own]])
        ways_after = _ways_to_win(own[:, None] | SINGLES, other[:, None])
        threats.append((empty - wins[-1]) * (ways_after > _ways_to_win(own, other)[:, None]))
    rarity = np.array([0.25, 0.7, 0.7, 0.4, 0.4])[:, None]  # so that all kinds sum to about as much
    weights = np.stack([empty, *wins, *threats], axis=1) * rarity
    return np.pad(weights, [(0, 3), (0, 0), (0, 0)]).astype(np.float32)


def _prospects(own: Array, other: Array) -> Array:
    """One side's marks by their place, and how near it is to winning the board."""
    ways = _ways_to_win(own, other)
    ways_after_a_move = _ways_to_win(own[:, None] | SINGLES, other[:, None])
    can_fork = ((ways_after_a_move > 1) & (MEMBERS[own | other] == 0)).any(axis=1)
    begun = patterns.begun_lines(own, other).sum(axis=1)
    unblocked = ((other[:, None] & LINES) == 0).sum(axis=1)
    marks = MEMBERS[own] @ PLACES / [2, 2, 1]
    nearness = ways > 0, ways > 1, begun > 0, begun / 3, unblocked / 4, unblocked == 0, can_fork
    return np.column_stack([marks, *nearness])


def _ways_to_win(own: Array, other: Array) -> Array:
    return np.asarray(SIZE[COMPLETING[own] & ~(own | other)])
