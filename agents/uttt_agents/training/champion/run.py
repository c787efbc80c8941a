"""Starting or resuming a champion's run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uttt_agents.champion.network import NARROWEST, WIDEST
from uttt_agents.champion.weights import load_checkpoint, load_network
from uttt_agents.execution.workers import Workers
from uttt_agents.search.agent import Mcts
from uttt_agents.storage.history import Row, checked_history
from uttt_agents.storage.run_folder import Interrupted, RunFolder
from uttt_agents.training.algorithms import LEARNERS_FILES
from uttt_agents.training.champion import CHECKPOINT, MODEL, PICTURE
from uttt_agents.training.champion.starting import random_weights, widened
from uttt_env.rules import Rules, get_rules
from uttt_env.support import checks, files
from uttt_env.support.extras import extra

with extra("train"):
    from uttt_agents.execution.hardware import checked_device
    from uttt_agents.training.champion.fitting import Fitter
    from uttt_agents.training.champion.learner import ChampionLearner
    from uttt_agents.training.loop import Plan, Run

DEFAULT_WIDTH = 256
MCTS_SIMULATIONS = 100, 1000  # of the opponents in each generation's evaluation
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
    only_saves: bool = False  # whether it was resumed with a limit that is behind it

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
        RunFolder(folder, LEARNERS_FILES).check_free(overwrite)
        rules, minutes = get_rules(rules), _checked_minutes(minutes)
        return cls(Path(folder), rules, minutes, seed, lineage, learner, [], True, overwrite)

    @classmethod
    def resume(
        cls, folder: Path, minutes: float | None = None, device: str = "cpu"
    ) -> "SelfPlayRun":
        """`minutes` counts from the start of the run; by default it is what was asked then."""
        path = folder / CHECKPOINT
        network, arrays = load_checkpoint(path)
        learner = Fitter(network.weights, checked_device(device))
        with files.reading(path):
            learner.restore_optimiser(arrays)
            settings = network.settings
            planned = files.field(settings, "minutes", float)
            seed = checks.integer("seed", settings.get("seed"), 0)
            history = checked_history(settings, "examples")
        run = cls(folder, network.rules, planned, seed, settings.get("parent"), learner, history)
        asked = _checked_minutes(planned if minutes is None else minutes)
        run.only_saves = asked <= run.minutes_spent
        if not run.only_saves:
            run.minutes = asked
        return run

    @property
    def minutes_spent(self) -> float:
        return float(self.history[-1]["minutes"]) if self.history else 0.0

    def learn(
        self,
        workers: Workers,
        report: Callable[[Row], None] = lambda _row: None,
        folder: RunFolder | None = None,
        on_progress: Callable[[float], None] = lambda _share: None,
    ) -> None:
        """Play and fit until the time is up, saving and reporting each generation.

        `folder` is the run's own, from a caller that already holds its lock.
        """
        settings = {"minutes": self.minutes, "seed": self.seed, "parent": self.parent}
        learner = ChampionLearner(self.learner, self.rules, settings, self.history, workers)
        plan = Plan(
            rules=self.rules,
            minutes=self.minutes_spent if self.only_saves else self.minutes,
            evaluation_opponents={
                f"mcts:{count}": Mcts(count, threads=1) for count in MCTS_SIMULATIONS
            },
            games=RATING_GAMES,
            model=MODEL,
            picture=PICTURE,
            title="the network alone, one move ahead",
            axis="minutes",
        )
        folder = folder or RunFolder(self.folder, LEARNERS_FILES)
        run = Run(folder, plan, learner, self.history, self.minutes_spent)
        try:
            run.carry_out(
                is_new=self.is_new,
                overwrite=self.overwrite,
                threads=1,
                on_row=report,
                on_progress=on_progress,
            )
            self.is_new = False
        except Interrupted:
            self.is_new = False
            raise
        finally:
            learner.stop()


def _checked_minutes(minutes: float) -> float:
    return checks.number("minutes", minutes, 0.01, 1e6)
