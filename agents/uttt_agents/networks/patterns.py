"""What the networks see: each small board as one of about 11,000 patterns.

A pattern is an open board's marks from one player's side, or one of three kinds of closed board.
"""

import functools

import numpy as np

from uttt_env import symmetry
from uttt_env.arrays import Array
from uttt_env.engine.bits import COMPLETING, FULL, HAS_LINE, LINES, MEMBERS, SINGLES, SIZE
from uttt_env.engine.jit import kernel
from uttt_env.engine.state import CLOSED, WON, marks
from uttt_env.engine.symmetries import CELL_SOURCES

# For each cell, or board: is it a corner, an edge, or the centre?
PLACES = np.eye(3, dtype=np.float32)[[0, 1, 0, 1, 2, 1, 0, 1, 0]]
EDGE_KINDS = 5


def _open_boards() -> tuple[Array, Array]:
    """Both sides' marks, in every board that is neither won nor full."""
    sets = np.arange(FULL + 1)
    disjoint = (sets[:, None] & sets) == 0
    own, other = np.nonzero(disjoint)
    is_open = ~HAS_LINE[own] & ~HAS_LINE[other] & ((own | other) != FULL)
    return own[is_open], other[is_open]


# The marks of each open pattern. The three closed ones are numbered after them.
OWN, OTHER = _open_boards()
DRAWN_BOARD, OWN_BOARD, OTHER_BOARD = range(len(OWN), len(OWN) + 3)
PATTERNS = OTHER_BOARD + 1
MARK_COUNTS = np.pad(SIZE[OWN | OTHER], (0, 3))  # 0 for a closed board

BOARD_FEATURES = 2 * (9 + 9 + 4) + 3
NETWORK_FEATURES = BOARD_FEATURES + 2 * 8 + 4

# A board's code is its marks in base 3, plus CODES times 1, 2 or 3 if drawn, own or the other's.
CODES = 3**9
TERNARY = (MEMBERS @ 3 ** np.arange(9)).astype(np.uint16)  # a set's cells as digits of 1
BY_CODE = np.repeat(np.array([0, DRAWN_BOARD, OWN_BOARD, OTHER_BOARD], np.uint16), CODES)
BY_CODE[TERNARY[OWN] + 2 * TERNARY[OTHER]] = np.arange(len(OWN))


@kernel
def pattern_of(state: Array, player: int, board: int) -> int:
    if (state[CLOSED] >> board) & 1:
        own, other = (state[WON + player] >> board) & 1, (state[WON + 1 - player] >> board) & 1
        return int(DRAWN_BOARD + own + 2 * other)
    own, other = marks(state, player, board), marks(state, 1 - player, board)
    return int(BY_CODE[TERNARY[own] + 2 * TERNARY[other]])


@functools.cache
def pattern_features() -> Array:
    """(PATTERNS, BOARD_FEATURES) of 0 and 1: a board as the CNN policy sees it."""
    features = np.zeros((PATTERNS, BOARD_FEATURES), np.float32)
    features[:DRAWN_BOARD, :-3] = np.hstack([_prospects(OWN, OTHER), _prospects(OTHER, OWN)])
    features[DRAWN_BOARD:, -3:] = np.eye(3)
    return features


@functools.cache
def network_features() -> Array:
    """(PATTERNS, NETWORK_FEATURES): the same, each side's begun lines, and how full it is."""
    more = np.zeros((PATTERNS, NETWORK_FEATURES - BOARD_FEATURES), np.float32)
    empty_cells = 9 - MARK_COUNTS[:DRAWN_BOARD, None]
    nearly_full = empty_cells <= np.arange(1, 5)
    more[:DRAWN_BOARD] = np.hstack([begun_lines(OWN, OTHER), begun_lines(OTHER, OWN), nearly_full])
    return np.hstack([pattern_features(), more])


def begun_lines(own: Array, other: Array) -> Array:
    """The lines that hold marks of this side alone."""
    return np.array(((own[:, None] & LINES) != 0) & ((other[:, None] & LINES) == 0))


def _prospects(own: Array, other: Array) -> Array:
    """One side's marks, the cells that win it the board, and how far off that win is."""
    winning = MEMBERS[COMPLETING[own] & ~(own | other)]
    blocked = (other[:, None] & LINES) != 0
    ways = winning.sum(axis=1)
    distance = [ways > 1, ways > 0, begun_lines(own, other).any(axis=1), blocked.all(axis=1)]
    return np.column_stack([MEMBERS[own], winning, *distance])


@functools.cache
def pattern_symmetries() -> Array:
    """(8, PATTERNS): what each symmetry of the board turns each pattern into."""
    turned = np.tile(np.arange(PATTERNS), (symmetry.COUNT, 1))
    digits = MEMBERS[OWN] + 2 * MEMBERS[OTHER]
    for index, origins in enumerate(CELL_SOURCES):
        turned[index, :DRAWN_BOARD] = BY_CODE[digits[:, origins] @ 3 ** np.arange(9)]
    return turned


@functools.cache
def board_kinds() -> tuple[Array, Array]:
    """`MoveNetwork`'s distinct rows of features, all invariant, and each pattern's row."""
    empty = 9 - SIZE[OWN | OTHER].astype(int)
    fullness = empty / 6, empty == 1, empty == 2, empty == 3
    of_open_boards = np.column_stack([_invariants(OWN, OTHER), _invariants(OTHER, OWN), *fullness])
    features = np.zeros((PATTERNS, of_open_boards.shape[1] + 3), np.float32)
    features[:DRAWN_BOARD, :-3] = of_open_boards
    features[DRAWN_BOARD:, -3:] = np.eye(3)
    distinct, rows = np.unique(features, axis=0, return_inverse=True)
    return distinct, rows.reshape(-1)


def marked_patterns() -> Array:
    """(PATTERNS, 9): the pattern of an open board once the mover has marked that cell."""
    own, other = (OWN[:, None] | SINGLES) & ~OTHER[:, None], OTHER[:, None]
    marked = BY_CODE[TERNARY[own] + 2 * TERNARY[other]]
    marked[(own | other) == FULL] = DRAWN_BOARD
    marked[HAS_LINE[own]] = OWN_BOARD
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
    rarity = np.array([0.25, 0.7, 0.7, 0.4, 0.4])[:, None]  # balances the kinds' total weights
    weights = np.stack([empty, *wins, *threats], axis=1) * rarity
    return np.pad(weights, [(0, 3), (0, 0), (0, 0)]).astype(np.float32)


def _invariants(own: Array, other: Array) -> Array:
    """One side's marks by their place, and how near it is to winning the board."""
    ways = _ways_to_win(own, other)
    ways_after_a_move = _ways_to_win(own[:, None] | SINGLES, other[:, None])
    can_fork = ((ways_after_a_move > 1) & (MEMBERS[own | other] == 0)).any(axis=1)
    begun = begun_lines(own, other).sum(axis=1)
    unblocked = ((other[:, None] & LINES) == 0).sum(axis=1)
    marks = MEMBERS[own] @ PLACES / [2, 2, 1]
    nearness = ways > 0, ways > 1, begun > 0, begun / 3, unblocked / 4, unblocked == 0, can_fork
    return np.column_stack([marks, *nearness])


def _ways_to_win(own: Array, other: Array) -> Array:
    return np.asarray(SIZE[COMPLETING[own] & ~(own | other)])
