"""Search-guided self-play from random weights: how the champion's networks are made."""

import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from uttt_agents import runs
from uttt_agents.array_files import read_arrays
from uttt_agents.champion.agents import Champion
from uttt_agents.champion.network import NARROWEST, WIDEST, Network
from uttt_agents.champion.weights import FORMAT, load_network, save_checkpoint, save_network
from uttt_agents.runs import Row, RunFolder
from uttt_agents.search.agent import Mcts
from uttt_agents.training.champion.examples import play_examples
from uttt_agents.training.champion.starting import random_weights, widened
from uttt_agents.training.measuring import measure
from uttt_agents.workers import Workers
from uttt_env.arrays import Array
from uttt_env.rules import Rules, get_rules
from uttt_env.support import checks, files

with checks.extra("train"):
    from uttt_agents.plots import plot_scores
    from uttt_agents.training.champion.fitting import BATCH, Fitter
    from uttt_agents.training.hardware import checked_device, torch_threads

MODEL, CHECKPOINT, PICTURE = "model.npz", "checkpoint.npz", "strength.png"
DEFAULT_WIDTH = 256
EXPANSIONS = 24, 128  # a move, at the start and at the end
LEARNING_RATES = 3e-3, 2e-5
PASSES = 8  # how often an example is learned from, on average
LARGEST_GENERATION = 400_000  # examples
LARGEST_WINDOW = 16_000_000  # examples of 24 bytes
UNIT = 25_000  # examples
YARDSTICKS = 100, 1000  # the simulations of the `mcts` that each generation plays
RATING_GAMES = 40


@dataclass
class SelfPlayRun:
    """A run and its folder. `start` or `resume` makes one, and `learn` carries it out.

    Nothing is written before `learn`.
    """

    folder: Path
    rules: Rules
    minutes: float
    seed: int
    parent: dict[str, Any] | None  # the settings of the weights that it started from
    learner: Fitter
    history: list[Row]
    is_new: bool = False
    overwrite: bool = False

    @classmethod
    def start(
        cls,
        folder: Path,
        rules: str | Rules = "standard",
        minutes: float = 15,
        seed: int = 0,
        width: int | None = None,
        init: Path | None = None,
        device: str = "cpu",
        overwrite: bool = False,
    ) -> "SelfPlayRun":
        seed = checks.integer("seed", seed, 0)
        parent = load_network(init) if init else None
        if width is None:
            width = parent.width if parent else DEFAULT_WIDTH
        checks.integer("width", width, parent.width if parent else NARROWEST, WIDEST)
        weights = widened(parent.weights, width, seed) if parent else random_weights(width, seed)
        lineage = {"rules": str(parent.rules), **parent.settings} if parent else None
        learner = Fitter(weights, checked_device(device))
        RunFolder(folder, runs.LEARNERS_FILES).check_free(overwrite)
        rules, minutes = get_rules(rules), _checked_minutes(minutes)
        return cls(Path(folder), rules, minutes, seed, lineage, learner, [], True, overwrite)

    @classmethod
    def resume(
        cls, folder: Path, minutes: float | None = None, device: str = "cpu"
    ) -> "SelfPlayRun":
        """`minutes` counts from the start of the run; by default it is what was asked then."""
        path = folder / CHECKPOINT
        network = load_network(path)
        learner = Fitter(network.weights, checked_device(device))
        with files.reading(path):
            learner.restore_optimiser(read_arrays(path, FORMAT)[1])
            settings = network.settings
            planned = files.field(settings, "minutes", float)
            seed = checks.integer("seed", settings.get("seed"), 0)
            history = runs.checked_history(settings, "examples")
        total = _checked_minutes(planned if minutes is None else minutes)
        return cls(folder, network.rules, total, seed, settings.get("parent"), learner, history)

    @property
    def minutes_spent(self) -> float:
        return float(self.history[-1]["minutes"]) if self.history else 0.0

    def learn(
        self,
        workers: Workers,
        report: Callable[[Row], None] = lambda _row: None,
        folder: RunFolder | None = None,
    ) -> None:
        """Play and fit until the time is up, saving and reporting each generation.

        `folder` is the run's own, from a caller that already holds its lock.
        """
        folder = folder or RunFolder(self.folder, runs.LEARNERS_FILES)
        with folder.running(self._save if self.is_new else None, self.overwrite):
            self.is_new = False
            self._save(folder.path)  # with the length that a resumed run was given
            self._learn(workers, report, folder)

    def _learn(self, workers: Workers, report: Callable[[Row], None], folder: RunFolder) -> None:
        if self.minutes_spent >= self.minutes:
            return
        began = time.monotonic() - 60 * self.minutes_spent
        window: deque[Array] = deque()
        yardsticks = {f"mcts:{count}": Mcts(count, threads=1) for count in YARDSTICKS}
        network = self._network()
        # Trained weights would overfit a window that holds a single generation.
        playing = self._play(workers, network, 4 if self.history or self.parent else 1, ahead=0)
        with torch_threads(1):
            while playing:
                before = self.minutes_spent
                fresh = np.concatenate([unit.result() for unit in playing])
                # The next games are played while this thread fits, so that no core waits.
                playing = self._play(workers, network, 1, ahead=1)
                row = self._fit(window, fresh)
                network = self._network()
                row |= measure(Champion(1, network), yardsticks, RATING_GAMES, self.rules)
                self.history.append(row | {"minutes": round((time.monotonic() - began) / 60, 3)})
                self._save(folder.path)
                self._log(folder)
                report(self.history[-1])
                one_more = (self.minutes_spent - before) * self._generation_size / len(fresh)
                if self.minutes_spent + 1.5 * one_more > self.minutes:
                    for unit in playing:
                        unit.cancel()
                    return

    @property
    def _generation_size(self) -> int:
        return int(np.clip(self.minutes * 15_000, 2000, LARGEST_GENERATION))

    @property
    def _progress(self) -> float:
        """From 0 to 1 along the schedule. A run from trained weights skips the first half."""
        spent = min(self.minutes_spent / self.minutes, 1)
        return (1 + spent) / 2 if self.parent else spent

    def _play(
        self, workers: Workers, network: Network, generations: int, ahead: int
    ) -> list[Future[Array]]:
        expansions = round(float(np.interp(self._progress, (0, 1), EXPANSIONS)))
        total = generations * self._generation_size
        units = max(2, total // UNIT)
        key = self.seed, len(self.history), ahead
        return [
            workers.submit(play_examples, network, total // units, expansions, (*key, unit))
            for unit in range(units)
        ]

    def _fit(self, window: deque[Array], fresh: Array) -> Row:
        """Add `fresh` to the window of the latest examples, and fit it."""
        played = len(fresh) + (self.history[-1]["examples"] if self.history else 0)
        window.append(fresh)
        worth_keeping = played if self.parent else played / 2  # random weights begin with junk
        while sum(map(len, window)) - len(window[0]) >= min(worth_keeping, LARGEST_WINDOW):
            window.popleft()
        highest, lowest = LEARNING_RATES
        rate = lowest + (highest - lowest) * (1 + math.cos(math.pi * self._progress)) / 2
        steps = math.ceil(PASSES * self._generation_size / BATCH)
        rng = np.random.default_rng([self.seed, len(self.history)])
        loss = self.learner.fit(np.concatenate(window), steps, rate, rng)
        return {"generation": len(self.history) + 1, "examples": played, "loss": round(loss, 5)}

    def _network(self, **more_settings: Any) -> Network:
        settings = {
            "minutes": self.minutes,
            "seed": self.seed,
            "parent": self.parent,
            "reached": self.history[-1] if self.history else None,
            "versions": runs.versions("torch"),
        }
        return Network(self.learner.weights(), self.rules, settings | more_settings)

    def _save(self, folder: Path) -> None:
        checkpoint = self._network(history=self.history)
        save_checkpoint(checkpoint, folder / CHECKPOINT, self.learner.optimiser_arrays())
        save_network(self._network(), folder / MODEL)

    def _log(self, folder: RunFolder) -> None:
        folder.write_history(self.history)
        title = f"{folder.path}: the network alone, one move ahead, {self.rules} rules"
        with runs.optional_output():
            plot_scores(folder / PICTURE, self.history, "minutes", title)


def _checked_minutes(minutes: float) -> float:
    return checks.number("minutes", minutes, 0.01, 1e6)
