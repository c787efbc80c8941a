"""The one loop of all learners: its clock, evaluations, checkpoints and logs."""

import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from uttt_agents.reporting import curves
from uttt_agents.reporting.optional_output import optional_output
from uttt_agents.reporting.plots import plot_scores
from uttt_agents.reporting.tensorboard_log import TensorBoardLog
from uttt_agents.storage.checkpoints import EXPORTED
from uttt_agents.storage.history import Row, write_progress
from uttt_agents.storage.run_folder import RunFolder
from uttt_agents.storage.snapshots import keep_snapshot
from uttt_agents.training.algorithms import LOGS
from uttt_agents.training.learner import Learner, Past
from uttt_agents.training.measuring import measure
from uttt_agents.training.preflight.memory import return_freed_memory
from uttt_env.errors import AgentError, DivergedError, UtttWarning
from uttt_env.players.agent import Agent
from uttt_env.players.torch_modules import torch_threads
from uttt_env.rules import Rules

if TYPE_CHECKING:
    from uttt_agents.adapters.exporter import Exporter

_EVALUATIONS = 10
_MOST_MINUTES_UNSAVED = 1
_SECONDS_BETWEEN_PLOTS = 15


@dataclass(frozen=True, kw_only=True)
class Plan:
    """How long a run lasts, and how it is measured and drawn."""

    rules: Rules
    steps: int | None = None
    minutes: float | None = None  # whichever is set and comes first
    evaluation_opponents: Mapping[str, Agent]
    games: int  # against each
    model: str  # the file that plays
    picture: str
    title: str
    axis: str


@dataclass
class Run:
    """Everything is loaded and checked before one is made, and only `carry_out` writes."""

    folder: RunFolder
    plan: Plan
    learner: Learner
    history: list[Row] = field(default_factory=list)
    minutes: float = 0.0
    exporter: "Exporter | None" = None

    @property
    def progress(self) -> float:
        by_steps = self.learner.steps / self.plan.steps if self.plan.steps else 0
        by_time = self.minutes / self.plan.minutes if self.plan.minutes else 0
        return min(1.0, max(by_steps, by_time))

    def carry_out(
        self,
        *,
        is_new: bool,
        overwrite: bool,
        threads: int,
        on_row: Callable[[Row], None],
        on_progress: Callable[[float], None],
        write_description: Callable[[Path], None] = lambda _folder: None,
    ) -> None:
        """Learn to the limit. An interrupt saves the work so far."""

        def begin(folder: Path) -> None:
            write_description(folder)
            self._save()

        job = self.folder.starting(begin, overwrite) if is_new else self.folder.continuing()
        with torch_threads(1), job:  # for evaluations and exports; a learner sets its own
            if not is_new:
                begin(self.folder.path)  # with the limits that it has been given now
            self._learn(threads, on_row, on_progress)

    def _learn(
        self, threads: int, on_row: Callable[[Row], None], on_progress: Callable[[float], None]
    ) -> None:
        self._began, self._plotted = time.monotonic() - 60 * self.minutes, time.monotonic()
        self._tensorboard = TensorBoardLog(self.folder / LOGS)
        try:
            while self.progress < 1 and self._has_time():
                self._learn_until_due(threads, on_progress)
                on_row(self._evaluate())
                return_freed_memory()
        except KeyboardInterrupt:
            if self.learner.steps > self._saved_steps and self.learner.is_finite():
                self._save()
            raise
        if self.history:
            self._plot()

    def _has_time(self) -> bool:
        return self.plan.minutes is None or self.learner.can_use(self.plan.minutes - self.minutes)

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
            kept = "is as it was"
            if not self.folder.holds_old_run:
                self.folder.commit()
                kept = f"keeps the checkpoint of step {steps:,}"
            raise DivergedError(
                f"the loss stopped being finite after {self.learner.steps:,} steps; "
                f"{self.folder.path} {kept}. Try a lower learning_rate"
            )
        schedule()  # for the clock, which a learner that paused by itself has not read

    def _evaluate(self) -> Row:
        row = self.learner.counters() | {"minutes": round(self.minutes, 3)}
        row |= measure(
            self.learner.agent(), self.plan.evaluation_opponents, self.plan.games, self.plan.rules
        )
        if self.history:  # a run keeps the columns that it began with
            row = {column: row[column] for column in self.history[0] if column in row}
        best = max(map(_total_score, self.history), default=0)
        self.history.append(row)
        has_model = self._save(is_best=_total_score(row) >= best)
        self.folder.commit()
        if has_model:
            with optional_output():
                keep_snapshot(self.folder / self.plan.model, self.learner.steps)
        self._log(row)
        return row

    def _save(self, is_best: bool = False) -> bool:
        """The model goes first, so that after a kill it is never behind the checkpoint.

        Returns whether the model was written.
        """
        folder = self.folder.workplace
        try:
            if self.exporter:
                self.exporter.write(folder / EXPORTED, self.learner.steps)
        except AgentError as error:
            if self.progress == 1 or self.folder.holds_old_run:
                raise
            warnings.warn(f"{error}; the run goes on", UtttWarning, stacklevel=1)
            return False
        finally:
            self.learner.save(folder, Past(self.history, self.minutes), is_best)
            self._saved_steps = self.learner.steps
        return True

    def _log(self, row: Row) -> None:
        with optional_output():
            write_progress(self.folder.path, self.history)
        if (figures := self.learner.figures()) is not None:
            scores = {f"eval/{name}": row[name] for name in filter(curves.is_curve, row)}
            with optional_output():
                self._tensorboard.add(scores | figures, self.learner.steps)
        if time.monotonic() - self._plotted > _SECONDS_BETWEEN_PLOTS:
            self._plot()

    def _plot(self) -> None:
        plan, self._plotted = self.plan, time.monotonic()
        title = f"{self.folder.path}: {plan.title}, {plan.rules} rules"
        with optional_output():
            plot_scores(self.folder / plan.picture, self.history, plan.axis, title)


def _total_score(row: Row) -> float:
    return float(sum(value for name, value in row.items() if name.startswith(curves.SCORE_PREFIX)))
