"""The one loop of all learners: its clock, evaluations, checkpoints and logs."""

import math
import signal
import time
import warnings
from collections.abc import Callable
from dataclasses import astuple, dataclass
from pathlib import Path

from uttt_agents.diagnosis.exam import exam_accuracy
from uttt_agents.evaluation.exam_file import has_exam
from uttt_agents.evaluation.matches.match import PERIODIC_SEED, Match, PlayedGame, play_match
from uttt_agents.evaluation.matches.results import sample_of
from uttt_agents.evaluation.statistics import Sample
from uttt_agents.execution.hardware import reusing_freed_memory
from uttt_agents.execution.signals import handling
from uttt_agents.reporting.plots import plot_scores
from uttt_agents.reporting.tensorboard_log import TensorBoardLog
from uttt_agents.storage.run_files import (
    EXAM,
    EXPORTED,
    LOGS,
    SCORE_PREFIX,
    Row,
    curve_columns,
    is_curve,
    is_loss,
    keep_snapshot,
    write_progress,
)
from uttt_agents.storage.run_folder import RunFolder
from uttt_agents.training.learner import Learner
from uttt_env.errors import AgentError, DivergedError, UtttWarning, WorkerError
from uttt_env.players.torch_agent import torch_threads
from uttt_env.support.files import optional_output, outwaiting_readers, skipped_if_in_use

_EVALUATIONS = 10
_MOST_MINUTES_UNSAVED = 1
_SHARE_OF_PAUSES, _LONGEST_DELAY = 0.1, 10  # on a GPU; the delay is in minutes
_SECONDS_BETWEEN_PLOTS = 15


@dataclass
class Run:
    """Everything is loaded and checked before one is made, and only `carry_out` writes."""

    folder: RunFolder
    learner: Learner
    last_step: int | None
    last_minute: float | None  # the run ends at whichever limit is set and comes first
    history: list[Row]
    minutes: float
    export: Callable[[Path, int], object] | None = None  # writes the model after so many steps
    lacks_last_row: bool = False  # it was stopped during its last evaluation

    @property
    def progress(self) -> float:
        by_steps = self.learner.steps / self.last_step if self.last_step else 0
        by_time = self.minutes / self.last_minute if self.last_minute else 0
        return min(1.0, max(by_steps, by_time))

    def carry_out(
        self,
        *,
        is_new: bool,
        overwrite: bool,
        on_row: Callable[[Row], None] | None,
        on_progress: Callable[[float], None] | None,
        write_description: Callable[[Path], None] = lambda _folder: None,
    ) -> None:
        """Learn to the limit. An interrupt saves the work so far."""

        def begin(folder: Path) -> None:
            write_description(folder)
            self._save()

        job = self.folder.starting(begin, overwrite) if is_new else self.folder.continuing()
        with torch_threads(1), job:
            if not is_new:
                begin(self.folder.path)  # so that a new length is stored at once
            self._learn(on_row or (lambda _row: None), on_progress or (lambda _fraction: None))

    def _learn(self, on_row: Callable[[Row], None], on_progress: Callable[[float], None]) -> None:
        self._began, self._plotted = time.monotonic() - 60 * self.minutes, time.monotonic()
        self._paused = _SHARE_OF_PAUSES * self.minutes  # a resumed run has no time in hand
        self._tensorboard = TensorBoardLog(self.folder / LOGS)
        try:
            if self.lacks_last_row:
                on_progress(self.progress)
                on_row(self._evaluate({}))
            while self.learner.group.from_first(self.progress < 1 and self._has_time()):
                self._learn_until_due(on_progress)
                on_row(self._evaluate(self.learner.figures()))
            self._bring_files_up_to_date()  # in case the last save was skipped
        except KeyboardInterrupt:
            self._bring_files_up_to_date()
            raise
        except WorkerError as error:
            self._bring_files_up_to_date()
            raise WorkerError(f"{error}; {self._keep_checkpoint()}") from error
        except FloatingPointError as error:
            raise DivergedError(
                f"the loss stopped being finite after {self.learner.steps:,} steps; "
                f"{self._keep_checkpoint()}. Try a lower learning_rate"
            ) from error

    def _has_time(self) -> bool:
        return self.last_minute is None or self.learner.can_use(self.last_minute - self.minutes)

    def _learn_until_due(self, on_progress: Callable[[float], None]) -> None:
        steps, tenth, minutes = self.learner.steps, int(self.progress * _EVALUATIONS), self.minutes
        last_pause = (time.monotonic() - self._began) / 60 - minutes
        self._paused += last_pause
        affordable = min((self._paused + last_pause) / _SHARE_OF_PAUSES, minutes + _LONGEST_DELAY)
        earliest = affordable if self.learner.rations_pauses else 0

        def schedule() -> float | None:
            self.minutes = (time.monotonic() - self._began) / 60
            on_progress(self.progress)
            is_due = int(self.progress * _EVALUATIONS) > tenth
            is_overdue = self.minutes - minutes > _MOST_MINUTES_UNSAVED
            is_time = self.progress == 1 or ((is_due or is_overdue) and self.minutes >= earliest)
            return None if is_time and self.learner.steps > steps else self.progress

        with reusing_freed_memory():
            self.learner.learn(schedule)
        if not self.learner.is_finite():
            raise FloatingPointError
        schedule()  # updates the clock, in case the learner paused without asking

    def _bring_files_up_to_date(self) -> None:
        """Also after an interrupt within a save."""
        # torchrun repeats the SIGTERM that Slurm has sent.
        with handling("SIGTERM", signal.SIG_IGN):
            if self._state() != self._saved_state and self.learner.is_finite():
                with outwaiting_readers():
                    self._save()
            if self.history and not self.folder.holds_old_run:
                self._write_progress()
                self._plot()

    def _state(self) -> tuple[int, int]:
        return self.learner.steps, len(self.history)

    def _is_best(self) -> bool:
        """Whether the weights are those of the last evaluation, and none has scored higher."""
        is_evaluated = bool(self.history) and self.history[-1].get("steps") == self.learner.steps
        scores = list(map(_total_score, self.history))
        return is_evaluated and scores[-1] == max(scores)

    def _keep_checkpoint(self) -> str:
        """Keep a failed run that would be removed for having no evaluation yet, and say so."""
        if self.folder.holds_old_run:
            return f"{self.folder.path} is as it was"
        self.folder.commit()
        return f"{self.folder.path} keeps the checkpoint of step {self._saved_steps:,}"

    def _evaluate(self, figures: dict[str, float]) -> Row:
        """Returns the history's new row, with the losses among the learner's `figures`."""
        row = self.learner.counters() | {"minutes": round(self.minutes, 3)}
        row |= measure(self.learner)
        if self.history:  # a run keeps the columns that it began with
            row = {column: row[column] for column in self.history[0] if column in row}
        self.history.append(row)
        has_model, must_save = False, self.progress == 1 or self.folder.holds_old_run
        with outwaiting_readers() if must_save else skipped_if_in_use():
            has_model = self._save()
        saved = time.monotonic()
        self.folder.commit()
        self._began += time.monotonic() - saved  # waiting for a reader is no training time
        if has_model:
            with optional_output():
                keep_snapshot(self.folder / self.learner.model_file, self.learner.steps)
        self._log(row, figures)
        return row | {name: value for name, value in figures.items() if is_loss(name)}

    def _save(self) -> bool:
        """The model goes first, so that after a kill it is never behind the checkpoint.

        Returns whether the model was written.
        """
        folder, has_model = self.folder.workplace, True
        try:
            if self.export:
                self.export(folder / EXPORTED, self.learner.steps)
        except AgentError as error:
            if self.progress == 1 or self.folder.holds_old_run:
                raise
            warnings.warn(f"{error}; the run goes on", UtttWarning, stacklevel=1)
            has_model = False
        finally:
            self.learner.save(folder, self.history, self.minutes, self._is_best())
            self._saved_steps = self.learner.steps
        self._saved_state = self._state()
        return has_model

    def _log(self, row: Row, figures: dict[str, float]) -> None:
        self._write_progress()
        if figures:
            scores = {f"eval/{name}": row[name] for name in filter(is_curve, row)}
            with optional_output():
                self._tensorboard.add(scores | figures, self.learner.steps)
        if time.monotonic() - self._plotted > _SECONDS_BETWEEN_PLOTS:
            self._plot()

    def _write_progress(self) -> None:
        with optional_output():
            write_progress(self.folder.path, self.history)

    def _plot(self) -> None:
        learner, self._plotted = self.learner, time.monotonic()
        title = f"{self.folder.path}: {learner.title}, {learner.rules} rules"
        with optional_output():
            plot_scores(self.folder / learner.picture, self.history, learner.axis, title)


def follow_run(learner: Learner) -> None:
    """The other workers' part in `Run.carry_out`. The first one gives them their tasks."""
    while task := learner.group.from_first():
        if isinstance(task, str):
            play_together(learner, opponent=task)
        else:
            with reusing_freed_memory():
                learner.learn(lambda: None)  # only the first worker's schedule counts


def _total_score(row: Row) -> float:
    return float(sum(value for name, value in row.items() if name.startswith(SCORE_PREFIX)))


def measure(learner: Learner) -> Row:
    """The columns of the learning curves: a score against each opponent, and the exam."""
    row: Row = {}
    for name in learner.evaluation_opponents:
        sample = play_together(learner, learner.group.from_first(name))
        row |= curve_columns(SCORE_PREFIX + name, sample.score, sample.interval)
    if has_exam(learner.rules):
        sample = exam_accuracy(learner.agent(), learner.rules)
        row |= curve_columns(EXAM, sample.score, sample.interval)
    return row


def play_together(learner: Learner, opponent: str) -> Sample:
    """Each worker plays its share of the games that one alone would play."""
    group, games = learner.group, learner.evaluation_games
    share = math.ceil(games / group.size)
    numbers = range(games)[group.rank * share :][:share]
    players = learner.agent(), learner.evaluation_opponents[opponent]
    match = Match.between(*players, learner.rules, seed=PERIODIC_SEED)
    parts = group.from_each([astuple(game) for game in play_match(match, numbers)])
    return sample_of(match, [PlayedGame(*game) for part in parts for game in part])
