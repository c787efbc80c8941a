"""Random numbers, moves and openings. A stream is an array of one uint64 (SplitMix64)."""

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.bits import NTH, SIZE
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import empty_cells, is_legal, play, playable_boards
from uttt_env.engine.state import (
    ACTION_AT,
    ANY_BOARD,
    CELLS,
    FORCED,
    MOVER,
    RESULT,
    UNDECIDED,
    copy_state,
)

LONGEST_OPENING = 40
_SHORTEST_GAME = 17


def new_streams(count: int, *key: int) -> Array:
    """Independent streams, (count, 1), determined by the non-negative integers of `key`."""
    return np.random.SeedSequence([len(key), *key]).generate_state(count, np.uint64)[:, None]


@kernel
def scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _next_bits(stream: Array) -> np.uint64:
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    return scramble(stream[0])


@kernel
def split_stream(stream: Array, streams: Array) -> None:
    """Fill `streams`, (n, 1), with new ones."""
    for index in range(len(streams)):
        streams[index, 0] = _next_bits(stream)


@kernel
def below(stream: Array, limit: int) -> int:
    """A uniform integer from 0 to limit - 1."""
    fraction = int(np.int64(_next_bits(stream) >> np.uint64(32)))  # of 2 ** 32
    return (fraction * limit) >> 32


@kernel
def uniform(stream: Array) -> float:
    """A uniform number strictly between 0 and 1."""
    return (below(stream, 1 << 30) + 0.5) / (1 << 30)


@kernel
def draw_uniform(streams: Array, draws: Array) -> None:
    for index in range(len(streams)):
        draws[index] = uniform(streams[index])


@kernel
def random_move(state: Array, stream: Array) -> int:
    """A uniformly drawn legal action of an unfinished game."""
    board = state[FORCED]
    if board != ANY_BOARD:
        cells = empty_cells(state, board)
        return int(ACTION_AT[board, NTH[cells, below(stream, SIZE[cells])]])
    boards = playable_boards(state)
    total = 0
    for board in range(9):
        total += SIZE[empty_cells(state, board)] * ((boards >> board) & 1)
    rank = below(stream, total)
    for board in range(9):
        cells = empty_cells(state, board) * ((boards >> board) & 1)
        if rank < SIZE[cells]:
            break
        rank -= SIZE[cells]
    return int(ACTION_AT[board, NTH[cells, rank]])


@kernel
def between(stream: Array, low: int, high: int) -> int:
    """A uniform integer, both ends included. If there is only one, the stream does not move."""
    return low if low == high else low + below(stream, high - low + 1)


@kernel
def deal(
    state: Array, empty: Array, random_starter: bool, opening: Array, stream: Array, scratch: Array
) -> int:
    """Start `state` from `empty`, fill `opening` with random moves, and return who started.

    An opening that is over, or could be after one more move, is drawn again, so that both
    players always get a turn.
    """
    while True:
        copy_state(empty, state)
        starter = below(stream, 2) if random_starter else empty[MOVER]
        state[MOVER] = starter
        for ply in range(len(opening)):
            if state[RESULT] == UNDECIDED:
                opening[ply] = random_move(state, stream)
                play(state, opening[ply])
        if len(opening) + 1 < _SHORTEST_GAME or not _about_to_end(state, scratch):
            return starter


@kernel
def _about_to_end(state: Array, scratch: Array) -> bool:
    for action in range(CELLS):
        copy_state(state, scratch)
        if is_legal(scratch, action):
            play(scratch, action)
        if scratch[RESULT] != UNDECIDED:
            return True
    return False
