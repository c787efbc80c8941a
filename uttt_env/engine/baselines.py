"""The baseline opponents, chosen by code so that the compiled step can run them."""

from uttt_env.arrays import Array
from uttt_env.engine.bits import LINES, NTH
from uttt_env.engine.chance import random_move
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import empty_cells, playable_boards
from uttt_env.engine.state import ACTION_AT, MOVER, marks

NOT_A_BASELINE, FIRST_OPEN_LINE, RANDOM, LINE_BUILDER = range(4)


@kernel
def baseline_move(code: int, state: Array, stream: Array) -> int:
    if code == RANDOM:
        return random_move(state, stream)
    board = NTH[playable_boards(state), 0]
    cells = empty_cells(state, board)
    if code == LINE_BUILDER:
        opposing = marks(state, 1 - state[MOVER], board)
        for line in LINES:
            if not line & opposing:
                cells &= line
                break
    return int(ACTION_AT[board, NTH[cells, 0]])


@kernel
def baseline_moves(code: int, states: Array, streams: Array, actions: Array) -> None:
    for game in range(len(states)):
        actions[game] = baseline_move(code, states[game], streams[game])
