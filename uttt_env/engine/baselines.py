"""The baseline opponents, chosen by code so that the compiled step can run them."""

from uttt_env.arrays import Array
from uttt_env.engine.chance import random_move
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import empty_cells, playable_boards
from uttt_env.engine.state import ACTION_AT, MOVER, marks
from uttt_env.engine.symmetries import FIRST_WHEN_TURNED, LINES_WHEN_TURNED

NOT_A_BASELINE, FIRST_OPEN_LINE, RANDOM, LINE_BUILDER = range(4)
TURN = 4  # a baseline under symmetry k has its own code plus k times this


@kernel
def baseline_move(code: int, state: Array, stream: Array) -> int:
    baseline, symmetry = code % TURN, code // TURN
    if baseline == RANDOM:
        return random_move(state, stream)
    board = FIRST_WHEN_TURNED[symmetry, playable_boards(state)]
    cells = empty_cells(state, board)
    if baseline == LINE_BUILDER:
        opposing = marks(state, 1 - state[MOVER], board)
        for line in LINES_WHEN_TURNED[symmetry]:
            if not line & opposing:
                cells &= line
                break
    return int(ACTION_AT[board, FIRST_WHEN_TURNED[symmetry, cells]])


@kernel
def baseline_moves(code: int, states: Array, streams: Array, actions: Array) -> None:
    for game in range(len(states)):
        actions[game] = baseline_move(code, states[game], streams[game])
