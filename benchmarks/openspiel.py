"""The peer: OpenSpiel's C++ game and search, driven from Python."""

import random
import time

import numpy as np
import pyspiel
from open_spiel.python.observation import make_observation

from uttt_env import Agent, Batch, Game
from uttt_env.engine.state import ACTION_AT, BOARD_OF, CELL_OF

GAME = pyspiel.load_game("ultimate_tic_tac_toe")


def steps_per_second(steps: int = 20_000) -> float:
    """Our step's work: a random move, a random reply, then the observation and the mask.

    The tensor is copied from an observer's buffer, which is OpenSpiel's fastest route.
    """
    state, draw = GAME.new_initial_state(), random.Random(0).random
    observation = make_observation(GAME)
    started = time.perf_counter()
    for _ in range(steps):
        for player in 0, 1:
            while state.current_player() == player:  # a free move takes two actions
                legal = state.legal_actions()
                state.apply_action(legal[int(draw() * len(legal))])
        observation.set_from(state, 0)
        observation.tensor.copy()
        np.array(state.legal_actions_mask(0), np.int8)
        if state.is_terminal():
            state = GAME.new_initial_state()
    return steps / (time.perf_counter() - started)


def moves_per_second(moves: int = 30_000) -> float:
    """The work of `Games`: one random move, then the observation and the mask."""
    state, draw = GAME.new_initial_state(), random.Random(0).random
    observation = make_observation(GAME)
    started = time.perf_counter()
    for _ in range(moves):
        mover = state.current_player()
        while state.current_player() == mover:
            legal = state.legal_actions()
            state.apply_action(legal[int(draw() * len(legal))])
        if state.is_terminal():
            state = GAME.new_initial_state()
        observation.set_from(state, 0)
        observation.tensor.copy()
        np.array(state.legal_actions_mask(), np.int8)
    return moves / (time.perf_counter() - started)


def nodes_per_second(nodes: int = 50_000) -> float:
    """The work of a search written in Python: copy, list the moves, play, read the result.

    Choosing a board counts as a move of its own here, which is in OpenSpiel's favour.
    """
    state, draw = GAME.new_initial_state(), random.Random(0).random
    started = time.perf_counter()
    for _ in range(nodes):
        state = state.clone()
        legal = state.legal_actions()
        state.apply_action(legal[int(draw() * len(legal))])
        if state.is_terminal():
            state = GAME.new_initial_state()
    return nodes / (time.perf_counter() - started)


def new_bot(simulations: int) -> pyspiel.MCTSBot:
    """With OpenSpiel's defaults: UCT at 2, one random rollout, and proofs."""
    rollouts = pyspiel.RandomRolloutEvaluator(1, 0)
    return pyspiel.MCTSBot(GAME, rollouts, 2.0, simulations, 1000, True, 0, False)


class OpenSpielMcts(Agent):
    """Searches once for each of OpenSpiel's actions, so twice on a free move.

    OpenSpiel cannot be given a position, so pass `follow` to the match as its `watch`.
    """

    one_game_at_a_time = True

    def __init__(self, simulations: int) -> None:
        self.name = f"OpenSpiel MCTS, {simulations} simulations"
        self._bot = new_bot(simulations)

    def follow(self, game: Game) -> None:
        self._state = GAME.new_initial_state()
        for position, move in zip(game.history(), game.moves, strict=False):
            if position.forced_board is None:
                self._state.apply_action(int(BOARD_OF[move]))
            self._state.apply_action(int(CELL_OF[move]))

    def act(self, batch: Batch) -> list[int]:
        board = batch.games()[0].forced_board
        if board is None:
            board = self._bot.step(self._state)
            self._state.apply_action(board)
        return [int(ACTION_AT[board, self._bot.step(self._state)])]
