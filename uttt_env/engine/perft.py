"""Counting move sequences, to compare the rules with published figures."""

from uttt_env.arrays import Array
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import list_moves, play
from uttt_env.engine.state import copy_state


@kernel
def perft(states: Array, actions: Array, untried: Array) -> int:
    """Sequences of len(states) moves from states[0].

    The rest is stack space, a row a ply: actions (depth, 81), untried (depth,).
    """
    total = ply = 0
    untried[0] = list_moves(states[0], actions[0])
    while ply >= 0:
        if ply == len(states) - 1 or untried[ply] == 0:
            total += untried[ply]
            ply -= 1
        else:
            untried[ply] -= 1
            copy_state(states[ply], states[ply + 1])
            play(states[ply + 1], actions[ply, untried[ply]])
            ply += 1
            untried[ply] = list_moves(states[ply], actions[ply])
    return total
