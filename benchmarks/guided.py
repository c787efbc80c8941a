"""The strength and speed of `Search`, and of `minimax`."""

import os
import tempfile
import time
from statistics import median
from typing import Any

import numpy as np

from benchmarks.timing import compare
from benchmarks.training import SEEDS, run_training, with_medians
from uttt_agents import Search, evaluate
from uttt_env import Agent, Batch, Games, Opinion, make_agent
from uttt_env.support.threads import thread_limit

GAMES, SIMULATIONS = 256, 32


class FreeGuide(Agent):
    """Answers from a table, and counts the positions."""

    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        self.probabilities, self.values = rng.random((4096, 81)), rng.uniform(-0.5, 0.5, 4096)
        self.positions = 0

    def act(self, batch: Batch) -> Any:
        raise NotImplementedError

    def opinion(self, batch: Batch) -> Opinion:
        self.positions += len(batch)
        return Opinion(self.probabilities[: len(batch)], self.values[: len(batch)])


def simulations() -> dict[str, float]:
    """Ours count only if they reach the guide. mctx plays no game at all, which favours it."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])  # before JAX starts its threads, which inherit this
    try:
        return compare("simulations/s", {"mctx": _mctx_rate(), "Search": _our_rate()})
    finally:
        os.sched_setaffinity(0, cores)


def _positions() -> Games:
    games = Games(GAMES, seed=0)
    games.restart(random_opening=np.arange(GAMES) % 41)
    return games


def _our_rate() -> Any:
    games, guide = _positions(), FreeGuide()
    search = Search(guide, SIMULATIONS)

    def rate(repeats: int = 50) -> float:
        guide.positions, started = 0, time.perf_counter()
        for _ in range(repeats):
            search.run(games, explore=True)
        return (guide.positions - repeats * GAMES) / (time.perf_counter() - started)

    return rate


def _mctx_rate() -> Any:
    os.environ["JAX_PLATFORMS"] = "cpu"
    import jax
    import mctx

    guide, masks = FreeGuide(), _positions().observe()[1]
    logits = jax.numpy.where(masks, np.log(guide.probabilities[:GAMES]), -1e9)
    values, zeros = jax.numpy.asarray(guide.values[:GAMES]), jax.numpy.zeros(GAMES)

    def step(_parameters: Any, _key: Any, _actions: Any, embedding: Any) -> Any:
        said = mctx.RecurrentFnOutput(
            reward=zeros, discount=zeros - 1, prior_logits=logits, value=values
        )
        return said, embedding

    @jax.jit
    def search(key: Any) -> Any:
        root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=zeros)
        found = mctx.gumbel_muzero_policy((), key, root, step, SIMULATIONS, ~masks)
        return found.action, found.action_weights

    def rate(repeats: int = 5) -> float:
        keys, started = list(jax.random.split(jax.random.key(0), repeats)), time.perf_counter()
        for key in keys:
            jax.block_until_ready(search(key))
        return repeats * GAMES * SIMULATIONS / (time.perf_counter() - started)

    return rate


def strength() -> dict[str, Any]:
    """Each seed's one-minute KLENT run is the guide."""
    return with_medians([_searched(seed) for seed in SEEDS])


def _searched(seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        run_training(folder, "--algorithm klent", seed)
        agents = {"alone": folder} | {
            f"search:{n}": f"search:{n}:{folder}" for n in (8, 32, 128, 800)
        }
        scores = {
            f"{name} against champion:100": evaluate(agent, "champion:100", seed=seed).score
            for name, agent in agents.items()
        }
        own = evaluate(agents["search:32"], folder, seed=seed).score
        return scores | {"search:32 against itself alone": own, "tree's share": _tree_share(folder)}


def _tree_share(folder: str) -> float:
    """Of a search's time on one core: all that is not spent in the guide's `opinion`."""
    with thread_limit(1):
        guide = make_agent(folder)
    opinion, in_guide, shares = guide.opinion, list[float](), []

    def timed(batch: Batch) -> Opinion:
        started, said = time.perf_counter(), opinion(batch)
        in_guide.append(time.perf_counter() - started)
        return said

    guide.opinion = timed
    search, games = Search(guide, SIMULATIONS), _positions()
    for _ in range(8):
        in_guide.clear()
        started = time.perf_counter()
        search.run(games)
        shares.append(1 - sum(in_guide) / (time.perf_counter() - started))
    return median(shares)


def minimax() -> dict[str, float]:
    results = {depth: evaluate(f"minimax:{depth}", "mcts:100") for depth in range(1, 8)}
    scores = {f"minimax:{depth} against mcts:100": each.score for depth, each in results.items()}
    return scores | {
        f"minimax:{depth}, ms a move": 1000 * each.seconds_per_move["agent"]
        for depth, each in results.items()
    }
