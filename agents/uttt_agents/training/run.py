"""A training run of either algorithm: its clock, evaluations, checkpoints and logs."""

import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from uttt_agents import curves, runs
from uttt_agents.plots import plot_scores
from uttt_agents.runs import Row, RunFolder
from uttt_agents.training.hardware import torch_threads
from uttt_agents.training.learner import Learner
from uttt_agents.training.measuring import measure
from uttt_agents.training.settings import FORMAT, VERSION, Settings
from uttt_env.errors import DivergedError
from uttt_env.players.agent import Agent
from uttt_env.support import files

PICTURE = "learning-curve.png"
_EVALUATIONS = 10
_EVALUATION_GAMES = {"ppo": 400, "klent": 200}
_MOST_MINUTES_UNSAVED = 1
_SECONDS_BETWEEN_PLOTS = 15


@dataclass
class Run:
    """Everything is loaded and checked before one is made, and nothing is written until `learn`."""

    folder: RunFolder
    settings: Settings
    learner: Learner
    yardsticks: Mapping[str, Agent]
    history: list[Row] = field(default_factory=list)
    minutes: float = 0.0
    _writer: SummaryWriter | None = None

    @property
    def progress(self) -> float:
        return self.settings.progress(self.learner.steps, self.minutes)

    def write_first_files(self, folder: Path, to_keep: Mapping[Path, str]) -> None:
        for source, name in to_keep.items():
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(source, folder / name)
        self.write_settings(folder)
        self._checkpoint(folder)

    def write_settings(self, folder: Path) -> None:
        versions = runs.versions("gymnasium", "torch", "stable-baselines3", "sb3-contrib")
        used = {self.settings.algorithm: self.settings.hyperparameters, "versions": versions}
        files.write_json(folder / runs.SETTINGS, self._about() | used)

    def learn(
        self, threads: int, on_row: Callable[[Row], None], on_progress: Callable[[float], None]
    ) -> Path:
        """Train to the run's limit, and return the model. An interrupt saves the work so far."""
        self._checkpoint(self.folder.path)  # with the limits that a resumed run was given
        self._began, self._plotted = time.monotonic() - 60 * self.minutes, time.monotonic()
        try:
            with torch_threads(threads):
                while self.progress < 1:
                    self._learn_until_due(threads, on_progress)
                    on_row(self._evaluate())
        except KeyboardInterrupt:
            if self.learner.is_finite():
                self._checkpoint(self.folder.path)
            raise
        finally:
            if self._writer:
                with runs.optional_output():
                    self._writer.close()
        if self.history:
            self._plot()
        return self.learner.finish(self.folder.path)

    def _learn_until_due(self, threads: int, on_progress: Callable[[float], None]) -> None:
        steps, tenth, minutes = self.learner.steps, int(self.progress * _EVALUATIONS), self.minutes

        def schedule() -> float | None:
            self.minutes = (time.monotonic() - self._began) / 60
            on_progress(self.progress)
            is_due = int(self.progress * _EVALUATIONS) > tenth
            is_overdue = self.minutes - minutes > _MOST_MINUTES_UNSAVED
            has_learned = self.learner.steps > steps
            return None if has_learned and (is_due or is_overdue) else self.progress

        try:
            self.learner.learn(schedule, threads)
            diverged = not self.learner.is_finite()
        except FloatingPointError:
            diverged = True
        if diverged:
            raise DivergedError(
                f"the loss stopped being finite after {self.learner.steps:,} steps; "
                f"{self.folder.path} keeps the checkpoint of step {steps:,}. "
                "Try a lower learning_rate"
            )

    def _evaluate(self) -> Row:
        row: Row = {"steps": self.learner.steps, "minutes": round(self.minutes, 3)}
        games = _EVALUATION_GAMES[self.settings.algorithm]
        row |= measure(self.learner.agent(), self.yardsticks, games, self.settings.rules)
        if self.history:  # a run keeps the columns that it began with
            row = {column: row[column] for column in self.history[0] if column in row}
        best = max(map(_total_score, self.history), default=0)
        self.history.append(row)
        self._checkpoint(self.folder.path, is_best=_total_score(row) >= best)
        self._log(row)
        return row

    def _log(self, row: Row) -> None:
        self.folder.write_history(self.history)
        scores = {f"eval/{name}": row[name] for name in filter(curves.is_curve, row)}
        with runs.optional_output():
            self._writer = self._writer or SummaryWriter(self.folder / runs.LOGS)
            for name, value in (scores | self.learner.figures()).items():
                self._writer.add_scalar(name, value, self.learner.steps)
            self._writer.flush()
        if time.monotonic() - self._plotted > _SECONDS_BETWEEN_PLOTS:
            self._plot()

    def _plot(self) -> None:
        settings, self._plotted = self.settings, time.monotonic()
        title = f"{self.folder.path}: {settings.algorithm}, {settings.rules} rules"
        with runs.optional_output():
            plot_scores(self.folder / PICTURE, self.history, "steps", title)

    def _checkpoint(self, folder: Path, is_best: bool = False) -> None:
        state = {"history": self.history, "minutes": self.minutes}
        self.learner.save(folder, self._about() | state, is_best)

    def _about(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": VERSION, "settings": self.settings.to_json()}


def _total_score(row: Row) -> float:
    return float(sum(value for name, value in row.items() if name.startswith(curves.SCORE_PREFIX)))
