"""Kernels over many games, in which the caller plays both sides."""

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.chance import between, deal, scramble
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import is_legal, play
from uttt_env.engine.state import LAST_MOVE, MOVER, RESULT, UNDECIDED, WIDTH, outcome

ALL_ACCEPTED = -1


@kernel
def play_all(states: Array, actions: Array, rewards: Array, ended: Array) -> int:
    """Play every action, or none and return the index of the first illegal one."""
    for game in range(len(states)):
        if not is_legal(states[game], actions[game]):
            return game
    for game in range(len(states)):
        state = states[game]
        mover = state[MOVER]
        play(state, actions[game])
        rewards[game], ended[game] = outcome(state, mover), state[RESULT] != UNDECIDED
    return ALL_ACCEPTED


@kernel
def play_each(states: Array, actions: Array, legal: Array) -> None:
    """Play actions[i] in states[i] where it is legal, and write to legal[i] whether it was."""
    for game in range(len(states)):
        legal[game] = is_legal(states[game], actions[game])
        if legal[game]:
            play(states[game], actions[game])


@kernel
def deal_some(
    states: Array,
    games: Array,
    shortest: Array,
    longest: Array,
    empty: Array,
    random_starter: bool,
    stream: Array,
    scratch: Array,
) -> None:
    """Start games[i] with from shortest[i] to longest[i] random moves.

    `scratch` has room for a row and then an opening.
    """
    for index, game in enumerate(games):
        opening = scratch[WIDTH : WIDTH + between(stream, shortest[index], longest[index])]
        deal(states[game], empty, random_starter, opening, stream, scratch)


@kernel
def deal_where(
    states: Array,
    chosen: Array,
    shortest: int,
    longest: int,
    empty: Array,
    random_starter: bool,
    stream: Array,
    scratch: Array,
) -> None:
    """The same by a mask and with one range, as every step of self-play asks for it."""
    for game in range(len(states)):
        if chosen[game]:
            opening = scratch[WIDTH : WIDTH + between(stream, shortest, longest)]
            deal(states[game], empty, random_starter, opening, stream, scratch)


@kernel
def position_key(state: Array) -> np.uint64:
    """A hash of the marks, the boards, the turn and the result, which come before the last move."""
    key = np.uint64(0)
    for offset in range(0, LAST_MOVE, 3):
        fields = state[offset] | (state[offset + 1] << 16) | (state[offset + 2] << 32)
        key = scramble(key + np.uint64(fields | (1 << 48)))
    return key


@kernel
def position_keys(states: Array, keys: Array) -> None:
    for game in range(len(states)):
        keys[game] = position_key(states[game])
