"""`minimax:N`: alpha-beta to a fixed depth. Its play is frozen, as that of `mcts` is."""

import numpy as np

from uttt_agents.search.solver import Stack, new_stack
from uttt_env.arrays import Array
from uttt_env.engine.bits import COMPLETING, FULL, LINES, MEMBERS, SIZE
from uttt_env.engine.chance import below
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import empty_cells, list_moves, play
from uttt_env.engine.state import (
    ANY_BOARD,
    CLOSED,
    FORCED,
    MOVER,
    RESULT,
    UNDECIDED,
    WON,
    copy_state,
    marks,
    outcome,
)
from uttt_env.game import Game
from uttt_env.players.agent import Agent, Batch
from uttt_env.rules import Rules
from uttt_env.support import checks
from uttt_env.support.threads import stop_if_given_up

MOST_PLIES = 12
_FOR_A_BOARD, _FOR_A_THREAT, _FOR_A_GAME_THREAT, _FOR_A_FREE_MOVE = 4, 1, 12, 4
_FOR_A_WIN = 10_000  # less the plies that it takes
_LINES_THROUGH = MEMBERS[LINES].sum(axis=0)  # 4 for the centre, 3 for a corner, 2 for an edge
_NODES_A_CALL = 1_000_000  # well under 0.1 s, during which Ctrl-C has to wait
_FRAME = np.dtype([(name, np.int64) for name in ("alpha", "beta", "tried", "moves", "best_move")])


class Minimax(Agent):
    """Alpha-beta search to `depth` plies: the agent `minimax:N`. Equal moves are drawn by seed.

    An unfinished game scores the points of the side to move, less the other side's. A board's
    weight is the number of lines through it: 4, 3 or 2.

        4 times its weight  for a board that is won
        its board's weight  for each empty cell, up to two, that would win an open board
        12                  for each open board that would complete a line of boards
        4                   for having a free move
    """

    def __init__(self, depth: int) -> None:
        self.depth = checks.integer("the depth of minimax", depth, 1, MOST_PLIES)
        self.name = f"minimax:{depth}"

    def prepare(self, rules: Rules) -> None:
        Minimax(1).act(Batch.of(Game(rules)))  # so that no move's time includes loading the kernel

    def act(self, batch: Batch) -> Array:
        stack = new_stack(self.depth, _FRAME)
        chosen = np.empty(len(batch), np.int64)
        for game in range(len(batch)):
            _begin(stack, batch.states[game], batch.streams[game])
            while not _search(stack, _NODES_A_CALL):
                stop_if_given_up()
            chosen[game] = stack.frames["best_move"][0]
        return chosen


def minimax_from_name(argument: str | None) -> Agent:
    usage = "minimax takes a number of plies, as in minimax:5"
    return Minimax(int(checks.matching("[0-9]{1,12}", argument, usage)[0]))


@kernel
def heuristic(state: Array) -> int:
    """How much better an unfinished game looks for the side to move."""
    mover = state[MOVER] & 1
    free_move = _FOR_A_FREE_MOVE * (state[FORCED] == ANY_BOARD)
    return int(_points(state, mover) - _points(state, 1 - mover) + free_move)


@kernel
def _points(state: Array, player: int) -> int:
    """A threat is a cell that would win its board; a game threat, a board that would win it all."""
    won = state[WON + player] & FULL
    points = _FOR_A_GAME_THREAT * SIZE[COMPLETING[won] & ~state[CLOSED] & FULL]
    for board in range(9):
        if (won >> board) & 1:
            points += _FOR_A_BOARD * _LINES_THROUGH[board]
        elif not (state[CLOSED] >> board) & 1:
            threats = SIZE[COMPLETING[marks(state, player, board)] & empty_cells(state, board)]
            points += _FOR_A_THREAT * min(threats, 2) * _LINES_THROUGH[board]
    return int(points)


@kernel
def _begin(stack: Stack, state: Array, stream: Array) -> None:
    """The first of several best moves is played, so the root's moves are shuffled."""
    copy_state(state, stack.states[0])
    _open(stack, 0, -_FOR_A_WIN, _FOR_A_WIN)
    stack.ply[0], actions = 0, stack.actions[0]
    for last in range(stack.frames[0].moves - 1, 0, -1):
        drawn = below(stream, last + 1)
        actions[last], actions[drawn] = actions[drawn], actions[last]


@kernel
def _open(stack: Stack, ply: int, alpha: int, beta: int) -> None:
    frame = stack.frames[ply]
    frame.alpha, frame.beta, frame.tried = alpha, beta, 0
    frame.moves = list_moves(stack.states[ply], stack.actions[ply])


@kernel
def _search(stack: Stack, nodes: int) -> bool:
    """Go on for that many nodes. Returns whether the root's best move is known."""
    ply = stack.ply[0]
    for _ in range(nodes):
        frame, state, child = stack.frames[ply], stack.states[ply], stack.states[ply + 1]
        copy_state(state, child)
        play(child, stack.actions[ply, frame.tried])
        if child[RESULT] != UNDECIDED:
            score = outcome(child, state[MOVER]) * (_FOR_A_WIN - 1 - ply)
        elif ply + 1 == len(stack.frames):
            score = -heuristic(child)
        else:
            ply += 1
            _open(stack, ply, -frame.beta, -frame.alpha)
            continue
        while _is_settled_by(stack, ply, score):
            if ply == 0:
                return True
            score = -stack.frames[ply].alpha
            ply -= 1
    stack.ply[0] = ply
    return False


@kernel
def _is_settled_by(stack: Stack, ply: int, score: int) -> bool:
    """Record the score of the move being tried. Returns whether the node is finished."""
    frame = stack.frames[ply]
    if score > frame.alpha:
        frame.alpha, frame.best_move = score, stack.actions[ply, frame.tried]
    frame.tried += 1
    return bool(frame.alpha >= frame.beta or frame.tried == frame.moves)
