"""Search-guided self-play, a generation at a time: how the champion's networks are made."""

import math
import time
from collections import deque
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import numpy as np

from uttt_agents.champion.agents import Champion
from uttt_agents.champion.network import Network
from uttt_agents.champion.weights import save_checkpoint, save_network
from uttt_agents.execution.pools import Pool
from uttt_agents.search.agent import Mcts
from uttt_agents.storage.run_files import CHAMPION_MODEL, CHECKPOINT, STRENGTH_CURVE, Row, versions
from uttt_agents.training.champion.examples import play_examples
from uttt_agents.training.champion.fitting import BATCH, Fitter
from uttt_agents.training.champion.starting import SelfPlayConfig
from uttt_agents.training.learner import Learner, Schedule
from uttt_env.arrays import Array
from uttt_env.players.agent import Agent

EXPANSIONS = 24, 128  # for each move, at the start and at the end of a run
LEARNING_RATES = 3e-3, 2e-5
PASSES = 8  # how often an example is learned from, on average
LARGEST_GENERATION = 400_000  # examples
LARGEST_WINDOW = 16_000_000  # examples of 24 bytes
UNIT = 25_000  # examples


class ChampionLearner(Learner):
    model_file, picture, axis = CHAMPION_MODEL, STRENGTH_CURVE, "minutes"
    title, evaluation_games = "the network alone, one move ahead", 40

    def __init__(
        self, config: SelfPlayConfig, fitter: Fitter, history: list[Row], pool: Pool
    ) -> None:
        self._config, self._fitter, self._pool = config, fitter, pool
        self.rules = config.rules
        self.evaluation_opponents = {f"mcts:{n}": Mcts(n, threads=1) for n in (100, 1000)}
        self._generation, self._loss = len(history), 0.0
        self.steps = int(history[-1]["examples"]) if history else 0
        self._size = int(np.clip(config.minutes * 15_000, 2000, LARGEST_GENERATION))
        self._window: deque[Array] = deque()
        self._playing: list[Future[Array]] = []
        self._began, self._latest_examples = 0.0, 0

    def learn(self, schedule: Schedule) -> None:
        """One generation."""
        self._began, has_parent = time.monotonic(), self._config.parent
        spent = schedule() or 0.0
        progress = (1 + spent) / 2 if has_parent else spent  # a parent skips half the schedule
        if not self._playing:
            # Trained weights would overfit a window that holds a single generation.
            self._play(4 if self._generation or has_parent else 1, progress, ahead=0)
        fresh = np.concatenate([unit.result() for unit in self._playing])
        # The next games are played while this thread fits, so that no core waits.
        self._play(1, progress, ahead=1)
        self._loss = self._fit(fresh, progress)
        self._generation, self._latest_examples = self._generation + 1, len(fresh)
        self.steps += len(fresh)

    def can_use(self, minutes: float) -> bool:
        if not self._latest_examples:
            return True
        one_more = (time.monotonic() - self._began) / 60 * self._size / self._latest_examples
        return 1.5 * one_more <= minutes

    def stop(self) -> None:
        """Give up the games that no generation will learn from."""
        for unit in self._playing:
            unit.cancel()

    def agent(self) -> Agent:
        return Champion(1, self._network())

    def counters(self) -> Row:
        return {
            "generation": self._generation,
            "examples": self.steps,
            "loss": round(self._loss, 5),
        }

    def is_finite(self) -> bool:
        return all(np.isfinite(weights).all() for weights in self._fitter.weights().values())

    def save(self, folder: Path, history: list[Row], minutes: float, is_best: bool) -> None:
        reached = history[-1] if history else None
        about = {"reached": reached, "versions": versions("torch")}
        save_network(self._network(**about), folder / CHAMPION_MODEL)
        checkpoint = self._network(**about, history=history)
        save_checkpoint(checkpoint, folder / CHECKPOINT, self._fitter.optimiser_arrays())

    def _play(self, generations: int, progress: float, ahead: int) -> None:
        expansions = round(float(np.interp(progress, (0, 1), EXPANSIONS)))
        network, total = self._network(), generations * self._size
        units = max(2, total // UNIT)
        key = self._config.seed, self._generation, ahead
        self._playing = [
            self._pool.submit(play_examples, network, total // units, expansions, (*key, unit))
            for unit in range(units)
        ]

    def _fit(self, fresh: Array, progress: float) -> float:
        """Add `fresh` to the window of the latest examples, and fit it. Returns the loss."""
        window, played = self._window, self.steps + len(fresh)
        window.append(fresh)
        # From random weights, the first half of the games is too weak to learn from.
        worth_keeping = played if self._config.parent else played / 2
        while sum(map(len, window)) - len(window[0]) >= min(worth_keeping, LARGEST_WINDOW):
            window.popleft()
        highest, lowest = LEARNING_RATES
        rate = lowest + (highest - lowest) * (1 + math.cos(math.pi * progress)) / 2
        steps = math.ceil(PASSES * self._size / BATCH)
        rng = np.random.default_rng([self._config.seed, self._generation])
        return self._fitter.fit(np.concatenate(window), steps, rate, rng)

    def _network(self, **more_settings: Any) -> Network:
        return Network(self._fitter.weights(), self.rules, self._config.stored() | more_settings)
