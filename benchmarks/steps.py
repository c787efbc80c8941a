"""Steps a second: the agent's move, the `random` reply, and a fresh observation and mask."""

import random
import time
from functools import partial

import gymnasium
import numpy as np
from sb3_contrib.common.maskable.utils import get_action_masks

from benchmarks import openspiel
from benchmarks.timing import compare
from uttt_env import Game, Games, sample_legal_actions
from uttt_env.sb3 import make_vec_env

ENV_ID = "uttt_env:UltimateTicTacToe-v0"


def steps() -> dict[str, float]:
    rates = {
        "OpenSpiel": openspiel.steps_per_second,
        "vector": vector,
        "single": single,
        "SB3": sb3,
    }
    return compare("steps/s", rates)


def both_sides() -> dict[str, float]:
    return compare("moves/s", {"OpenSpiel": openspiel.moves_per_second, "Games": many_games})


def one_game() -> dict[str, float]:
    return compare("moves/s", {"OpenSpiel": openspiel.nodes_per_second, "Game": copied_games})


def threads() -> dict[str, float]:
    results = {}
    for count in 16_384, 131_072:
        rates = {
            f"{n} thread(s), {count:,} games": partial(vector, count, 4_000_000 // count, threads=n)
            for n in (1, 2)
        }
        results |= compare("steps/s", rates)
    return results


def vector(games: int = 1024, batches: int = 2000, threads: int = 1) -> float:
    """Time inside `step`. A step that only starts the next game is timed but not counted."""
    envs = gymnasium.make_vec(ENV_ID, games, opponent="random", threads=threads)
    rng, (_, info) = np.random.default_rng(0), envs.reset(seed=0)
    seconds = count = 0
    ended = np.zeros(games, bool)
    for _ in range(batches):
        actions = sample_legal_actions(info["action_mask"], rng)
        count += games - int(ended.sum())
        started = time.perf_counter()
        _, _, ended, _, info = envs.step(actions)
        seconds += time.perf_counter() - started
    return count / seconds


def single(count: int = 100_000) -> float:
    """Through `gymnasium.make`, with picking a legal move and resetting."""
    env, draw = gymnasium.make(ENV_ID, opponent="random"), random.Random(0).random
    _, info = env.reset(seed=0)
    started = time.perf_counter()
    for _ in range(count):
        legal = info["action_mask"].nonzero()[0]
        _, _, ended, _, info = env.step(legal[int(draw() * len(legal))])
        if ended:
            _, info = env.reset()
    return count / (time.perf_counter() - started)


def sb3(games: int = 1024, batches: int = 300) -> float:
    """Time in `step` and in fetching the masks as MaskablePPO does."""
    envs, rng = make_vec_env(games, seed=0, opponent="random"), np.random.default_rng(0)
    envs.reset()
    actions, seconds = sample_legal_actions(get_action_masks(envs), rng), 0.0
    for _ in range(batches):
        started = time.perf_counter()
        envs.step(actions)
        masks = get_action_masks(envs)
        seconds += time.perf_counter() - started
        actions = sample_legal_actions(masks, rng)
    return games * batches / seconds


def many_games(count: int = 1024, batches: int = 2000) -> float:
    """Time inside `play`, `restart` and `observe`, with fresh arrays."""
    games, rng, seconds = Games(count, seed=0), np.random.default_rng(0), 0.0
    _, masks = games.observe()
    for _ in range(batches):
        actions = sample_legal_actions(masks, rng)
        started = time.perf_counter()
        games.restart(games.play(actions)[1])
        _, masks = games.observe()
        seconds += time.perf_counter() - started
    return count * batches / seconds


def copied_games(nodes: int = 50_000) -> float:
    """Copy, list the moves, play and read the result, as a search written in Python does."""
    game, draw = Game(), random.Random(0).random
    started = time.perf_counter()
    for _ in range(nodes):
        game = game.copy()
        legal = game.legal_moves()
        game.play(legal[int(draw() * len(legal))])
        if game.result:
            game = Game()
    return nodes / (time.perf_counter() - started)
