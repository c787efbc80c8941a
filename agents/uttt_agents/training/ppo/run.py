"""`uttt train`: MaskablePPO with periodic evaluation, checkpoints and logs."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from uttt_agents import runs
from uttt_agents.evaluation.evaluate import evaluate
from uttt_agents.training.ppo.settings import Settings
from uttt_env import checks, files
from uttt_env.errors import FileError

with checks.extra("train"):
    import torch
    from sb3_contrib import MaskablePPO
    from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
    from stable_baselines3.common.utils import ConstantSchedule
    from stable_baselines3.common.vec_env import VecMonitor

    from uttt_agents.plots import SCORE_PREFIX, plot_scores
    from uttt_agents.training.hardware import checked_device, torch_threads
    from uttt_agents.training.league import Pool, SymmetricRolloutBuffer
    from uttt_agents.training.models import loading, save_model
    from uttt_agents.training.policies import CnnPolicy
    from uttt_env.opponents import make_agent
    from uttt_env.sb3 import make_vec_env

FORMAT, VERSION = "uttt-run", 1
MODEL, BEST, SETTINGS = "model.zip", "best.zip", "settings.json"
TABLE, PICTURE, LOGS = "progress.csv", "learning-curve.png", "tensorboard"
_RUN_ATTRIBUTE = "uttt_run"  # saved inside the model, so that one atomic write covers both

GAMES_AT_ONCE = 512
HYPERPARAMETERS: dict[str, Any] = {
    "n_steps": 16,
    "batch_size": 1024,
    "n_epochs": 2,
    "gamma": 1.0,
    "gae_lambda": 0.8,
    "ent_coef": 0.01,
}
LEARNING_RATES = {"mlp": 2e-3, "cnn": 3e-3}  # falling to a twentieth by the end
_ROLLOUTS_PER_SNAPSHOT = 10
_EVALUATIONS, _EVALUATION_GAMES = 10, 400
_EVALUATION_SEED = 2**31  # not that of `uttt eval`, which best.zip would then be picked to suit
_MOST_MINUTES_UNSAVED = 1

Row = dict[str, Any]


class PpoRun:
    """A run and its folder. `start` or `resume` makes one, and `learn` carries it out."""

    def __init__(
        self, folder: Path, settings: Settings, model: MaskablePPO, history: list[Row]
    ) -> None:
        self.folder, self.settings, self.model, self.history = folder, settings, model, history
        self._minutes = float(history[-1]["minutes"]) if history else 0.0

    @classmethod
    def start(
        cls, folder: Path, settings: Settings, device: str = "cpu", overwrite: bool = False
    ) -> "PpoRun":
        settings = settings.checked()
        mlp = {"net_arch": [128, 128], "activation_fn": torch.nn.ReLU}
        model = MaskablePPO(
            CnnPolicy if settings.policy == "cnn" else "MlpPolicy",
            _make_env(settings),
            policy_kwargs=mlp if settings.policy == "mlp" else {},
            rollout_buffer_class=SymmetricRolloutBuffer if settings.self_play else None,
            seed=settings.seed,
            device=checked_device(device),
            **HYPERPARAMETERS,
        )
        runs.claim_folder(folder, [MODEL, BEST, SETTINGS, TABLE, PICTURE, LOGS], overwrite)
        return cls(folder, settings, model, [])

    @classmethod
    def resume(
        cls,
        folder: Path,
        steps: int | None = None,
        minutes: float | None = None,
        device: str = "cpu",
    ) -> "PpoRun":
        """`steps` and `minutes` count from the start of the run, and replace the old limits."""
        path, device = folder / MODEL, checked_device(device)
        with loading(path):
            model = MaskablePPO.load(path, device=device)
        with files.reading(path):
            if not hasattr(model, _RUN_ATTRIBUTE):
                raise FileError("it was not made by uttt train, so it cannot be resumed")
            stored = files.check_document(getattr(model, _RUN_ATTRIBUTE), FORMAT, VERSION)
            settings = Settings.from_json(files.field(stored, "settings", dict))
        if steps is not None or minutes is not None:
            settings = replace(settings, steps=steps, minutes=minutes).checked()
        model.set_env(_make_env(settings))
        # A new seed, or it would play the run's first games again.
        model.set_random_seed((settings.seed + model.num_timesteps) % 2**32)
        return cls(folder, settings, model, stored["history"])

    @property
    def progress(self) -> float:
        return self.settings.progress(self.model.num_timesteps, self._minutes)

    def learn(
        self,
        report: Callable[[Row], None] = lambda _row: None,
        show_progress: Callable[[float], None] = lambda _progress: None,
        threads: int = 1,
    ) -> None:
        """Train to the run's limit. An interrupt saves the work so far and is raised again."""
        self._write_settings()
        self._checkpoint()  # so that even a run killed at once can be resumed
        logs = str(self.folder / LOGS)
        self.model.set_logger(Logger(logs, [TensorBoardOutputFormat(logs)]))
        try:
            with torch_threads(threads):
                self._learn(report, show_progress)
        except KeyboardInterrupt:
            self._checkpoint()
            raise
        finally:
            self.model.logger.close()

    def _learn(self, report: Callable[[Row], None], show_progress: Callable[[float], None]) -> None:
        model, settings = self.model, self.settings
        pool = Pool([make_agent(name) for name in settings.fixed_opponents], settings.seed)
        began = time.monotonic() - 60 * self._minutes
        saved_progress, saved_minutes, rollouts = self.progress, self._minutes, 0
        while self.progress < 1:
            if settings.self_play and rollouts % _ROLLOUTS_PER_SNAPSHOT == 0:
                assert model.env
                model.env.env_method("set_opponent", pool.next_opponents(model.policy))
            rate = LEARNING_RATES[settings.policy] * (1 - 0.95 * self.progress)
            model.lr_schedule = ConstantSchedule(rate)
            model.learn(model.n_steps * model.n_envs, reset_num_timesteps=False)
            rollouts += 1
            self._minutes = (time.monotonic() - began) / 60
            show_progress(self.progress)
            if (
                int(self.progress * _EVALUATIONS) > int(saved_progress * _EVALUATIONS)
                or self._minutes - saved_minutes > _MOST_MINUTES_UNSAVED
            ):
                report(self._evaluate())
                saved_progress, saved_minutes = self.progress, self._minutes

    def _evaluate(self) -> Row:
        scores = {
            SCORE_PREFIX + name: evaluate(
                self.model, name, _EVALUATION_GAMES, _EVALUATION_SEED
            ).score
            for name in self.settings.yardsticks
        }
        best = max(map(_total_score, self.history), default=0)
        row = {"steps": self.model.num_timesteps, "minutes": round(self._minutes, 3), **scores}
        self.history.append(row)
        self._checkpoint(also_as_best=_total_score(row) >= best)
        for name, score in scores.items():
            self.model.logger.record(f"eval/{name}", score)
        self.model.logger.dump(self.model.num_timesteps)
        runs.write_csv(self.folder / TABLE, self.history)
        plot_scores(self.folder / PICTURE, self.history, "steps", "MaskablePPO")
        return row

    def _checkpoint(self, also_as_best: bool = False) -> None:
        setattr(self.model, _RUN_ATTRIBUTE, self._about() | {"history": self.history})
        if also_as_best:
            save_model(self.model, self.folder / BEST)
        save_model(self.model, self.folder / MODEL)

    def _about(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": VERSION, "settings": self.settings.to_json()}

    def _write_settings(self) -> None:
        used = {name: getattr(self.model, name) for name in (*HYPERPARAMETERS, "n_envs")}
        versions = runs.versions("gymnasium", "torch", "stable-baselines3", "sb3-contrib")
        files.write_json(
            self.folder / SETTINGS, self._about() | {"ppo": used, "versions": versions}
        )


def _make_env(settings: Settings) -> VecMonitor:
    env = make_vec_env(
        GAMES_AT_ONCE,
        opponent=settings.fixed_opponents,
        rules=settings.rules,
        agent="random",
        random_opening=settings.opening,
    )
    return VecMonitor(env)


def _total_score(row: Row) -> float:
    return float(sum(value for name, value in row.items() if name.startswith(SCORE_PREFIX)))
