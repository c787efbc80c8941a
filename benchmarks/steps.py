"""Steps a second: the agent's move, the `random` reply, and a fresh observation and mask."""

import random
import time
from functools import partial

import gymnasium
import numpy as np
from sb3_contrib.common.maskable.utils import get_action_masks

from benchmarks import openspiel
from benchmarks.timing import compare
from uttt_env import sample_legal_actions
from uttt_env.sb3 import make_vec_env

ENV_ID = "uttt_env:UltimateTicTacToe-v0"


def steps() -> dict[str, float]:
    rates = {
        "OpenSpiel": openspiel.steps_per_second,
        "OpenSpiel with an observer": lambda: openspiel.steps_per_second(buffer=True),
        "vector": vector,
        "single": single,
        "SB3": sb3,
    }
    return compare("steps/s", rates)


def threads() -> dict[str, float]:
    results = {}
    for games in 16_384, 131_072:
        rates = {
            f"{n} thread(s), {games:,} games": partial(vector, games, 4_000_000 // games, threads=n)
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
