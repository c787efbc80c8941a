"""`ScoreCallback`: the scores of `evaluate` while a model learns."""

import contextlib
import os
import pickle
import secrets
import statistics
import warnings
from pathlib import Path

from stable_baselines3.common.callbacks import BaseCallback

from uttt_agents.evaluation.checks.warnings import convention_warnings
from uttt_agents.evaluation.matches.evaluate import play_and_record
from uttt_agents.evaluation.matches.match import PERIODIC_SEED, Match, game_numbers
from uttt_agents.evaluation.matches.results import Evaluation
from uttt_agents.loading.sb3_file import loading, save_model, stored_rules
from uttt_agents.reporting.reports import span
from uttt_agents.storage.archives import stored_fields
from uttt_agents.storage.run_files import SCORE_PREFIX, curve_columns
from uttt_env.errors import FileError, OptionError, UtttWarning
from uttt_env.options import listed_opponents
from uttt_env.players.make_agent import AgentLike, make_agent
from uttt_env.players.names import told_apart
from uttt_env.players.sb3_agent import ModelAgent, take_rules_of_its_env
from uttt_env.spaces import rules_of
from uttt_env.support import checks, files
from uttt_env.support.files import outwaiting_readers, skipped_if_in_use
from uttt_env.support.printing import printable

_BEST = "best_model.zip"  # as in SB3's EvalCallback
_SCORES = "uttt_scores"  # the attribute under which the best model stores its scores
_RUN = "uttt_run_id"  # the attribute by which a model and its saved copies know each other
_LONGEST_PRINTED_KEY = 28  # SB3's table cuts longer ones, and fails if two are then equal


class ScoreCallback(BaseCallback):
    """Scores the model as `evaluate` does, from time to time and when `learn` ends.

    Each score goes to SB3's logger as "eval/score vs NAME", with its 95 % interval as
    "eval/low of ..." and "eval/high of ...". The games are not those of `evaluate`'s default seed,
    so the best model was not picked on the games that then report its score. To save time, there
    is no match against a turned opponent. Within an event callback, such as `EveryNTimesteps`, it
    scores at each event.

    Args:
        opponents: Any agents; by default "cpu".
        every: Timesteps between evaluations, counted over all environments.
        games: Against each opponent.
        best_model_save_path: A folder, in which "best_model.zip" keeps the model with the best mean
            score. A model that goes on learning, or a saved copy of it, competes with its own best.
        overwrite: Whether to replace another run's best model, which is otherwise refused.
        record: A folder for the lost games of each evaluation, which `uttt replay` shows.
        verbose: 1 prints a line for each evaluation, and 0 nothing.

    Attributes:
        history: The timesteps of each evaluation, with an `Evaluation` for each opponent.
    """

    def __init__(
        self,
        *opponents: AgentLike,
        every: int = 100_000,
        games: int = 200,
        best_model_save_path: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
        record: str | os.PathLike[str] | None = None,
        verbose: int = 1,
    ) -> None:
        super().__init__(verbose)
        self._given = [each for some in opponents or ["cpu"] for each in listed_opponents(some)]
        self._every, self._games = checks.integer("every", every, 1), len(game_numbers(games))
        folder, self._overwrite = best_model_save_path, overwrite
        self._best_file = None if folder is None else files.user_path(folder) / _BEST
        self._record = None if record is None else files.user_path(record)
        self._best_score: float | None = None
        self.history: list[tuple[int, list[Evaluation]]] = []

    def _init_callback(self) -> None:
        take_rules_of_its_env(self.model)
        player = ModelAgent(self.model)
        agents = [make_agent(each, player.observation) for each in self._given]
        names = told_apart(self._given, [agent.name for agent in agents])
        self._opponents = dict(zip(names, agents, strict=True))
        for opponent in agents:
            (match := Match.between(player, opponent)).prepare()
            for warning in convention_warnings(opponent, match.rules):
                warnings.warn(warning, UtttWarning, stacklevel=1)
        for folder in self._record, self._best_file and self._best_file.parent:
            if folder and folder.exists() and not folder.is_dir():
                raise OptionError(f"{folder} is a file, but ScoreCallback needs a folder")
        if self._best_file:
            vars(self.model).setdefault(_RUN, secrets.token_hex(8))
            self._best_score = self._stored_score(self._best_file)
            files.remove_partial_files(self._best_file.parent, f"{self._best_file.stem}.*")
        self._scored_at, self._hears_of_rollouts = self.model.num_timesteps, False

    def _on_rollout_start(self) -> None:
        self._hears_of_rollouts = True
        if self.model.num_timesteps // self._every > self._scored_at // self._every:
            with skipped_if_in_use():
                self._score()

    def _on_step(self) -> bool:
        if not self._hears_of_rollouts:  # within an event callback, each step is an event
            with skipped_if_in_use():
                self._score()
        return True

    def _on_training_end(self) -> None:
        with outwaiting_readers():
            self._score()

    def _score(self) -> None:
        steps = self._scored_at = self.model.num_timesteps
        player, record = ModelAgent(self.model), self._record and self._record / f"step-{steps}"
        results = {}
        for name, opponent in self._opponents.items():
            match = Match.between(player, opponent, seed=PERIODIC_SEED)
            games = play_and_record(match, range(self._games), record, only_losses=True)
            results[name] = Evaluation.of(match, games)
        self.history.append((steps, list(results.values())))
        self._log(steps, results)
        if self._best_file:
            self._keep_if_best(self._best_file, {name: r.score for name, r in results.items()})

    def _log(self, steps: int, results: dict[str, Evaluation]) -> None:
        for name, result in results.items():
            columns = curve_columns(SCORE_PREFIX + name, result.score, result.interval)
            for column, value in columns.items():
                fits = len(column) <= _LONGEST_PRINTED_KEY
                self.logger.record(f"eval/{column}", value, None if fits else ("stdout", "log"))
            for warning in result.warnings:
                warnings.warn(warning, UtttWarning, stacklevel=1)
        self.logger.record("time/total_timesteps", steps, exclude="tensorboard")
        self.logger.dump(steps)
        if self.verbose:
            scores = (f"{r.score:.3f} ({span(r.interval)}) vs {n}" for n, r in results.items())
            print(printable(f"{steps:>9,} steps: {', '.join(scores)}"), flush=True)

    def _keep_if_best(self, path: Path, scores: dict[str, float]) -> None:
        mean = statistics.mean(scores.values())
        if self._best_score is not None and mean < self._best_score:
            return
        setattr(self.model, _SCORES, scores)
        try:
            save_model(self.model, path)
        finally:
            delattr(self.model, _SCORES)
        if normaliser := self.model.get_vec_normalize_env():
            with outwaiting_readers():  # the model would play wrongly with earlier statistics
                beside = path.with_name(f"{path.stem}_vecnormalize.pkl")
                files.write_bytes(beside, pickle.dumps(normaliser))
        self._best_score = mean

    def _stored_score(self, path: Path) -> float | None:
        """The best model's mean score, if that model is from the same run."""
        if not path.exists():
            return None
        with contextlib.suppress(FileError), loading(path):
            stored = stored_fields(path)
            if (
                stored.get(_RUN) == getattr(self.model, _RUN)
                and stored[_SCORES].keys() == self._opponents.keys()
                and stored_rules(stored) == rules_of(self.model.action_space)
            ):
                return float(statistics.mean(stored[_SCORES].values()))
        if self._overwrite:
            return None
        raise FileError(
            f"{path} is the best model of another run, or for other opponents or rules; "
            "choose another best_model_save_path, or pass overwrite=True"
        )
