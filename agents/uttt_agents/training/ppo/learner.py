"""MaskablePPO on the native vector environment, in both seats and from random openings."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import KVWriter, Logger
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.common.vec_env import VecMonitor
from torch import nn

from uttt_agents.adapters.sb3_file import loading, save_model, stored_fields
from uttt_agents.execution.hardware import FreeCores
from uttt_agents.storage.checkpoints import RUN_ATTRIBUTE, Checkpoint
from uttt_agents.storage.history import Row
from uttt_agents.storage.run_files import EXPORTED, SB3_BEST, SB3_CHECKPOINT, SB3_MODEL
from uttt_agents.training.config import Config
from uttt_agents.training.hyperparameters import PpoHyperparameters
from uttt_agents.training.learner import PolicyLearner, Schedule
from uttt_agents.training.ppo.league import Pool, SymmetricRolloutBuffer
from uttt_agents.training.ppo.policies import CnnPolicy, NetworkOutputs, NetworkPolicy
from uttt_agents.training.preflight.memory import SAMPLE, check_memory
from uttt_agents.training.preflight.own_network import OwnNetwork
from uttt_env.players.agent import Agent
from uttt_env.players.sb3_agent import ModelAgent
from uttt_env.players.torch_modules import torch_threads
from uttt_env.sb3 import make_vec_env

_ROLLOUTS_PER_SNAPSHOT = 10
_LAST_RATE = 0.05  # the final learning rate, as a fraction of the first


class PpoLearner(PolicyLearner[PpoHyperparameters]):
    evaluation_games = 400

    def __init__(
        self,
        config: Config[PpoHyperparameters],
        network: OwnNetwork | None,
        agents: Mapping[str, Agent],
    ) -> None:
        super().__init__(config, network, agents)
        self._cores, self._network = FreeCores(), network
        self.exported = network.network if network else None
        self.model_file = EXPORTED if network else SB3_MODEL
        tuning = config.hyperparameters
        check_memory({"n_envs or n_steps": tuning.n_envs * tuning.n_steps * SAMPLE})
        opponents = [agents[name] for name in config.fixed_opponents]
        envs = make_vec_env(
            tuning.n_envs,
            opponent=opponents,
            rules=config.rules,
            agent="random",
            random_opening=config.opening,
        )
        self.model = self._new_model(VecMonitor(envs))
        self.model.batch_size = _batch_size(tuning)
        self._figures = _LatestFigures()
        self.model.set_logger(Logger(None, [self._figures]))
        self.trained = self.model.policy
        self.parts = self._network.parts() if self._network else {"network": self.trained}
        self._pool, self._rollouts = Pool(opponents, config.seed), 0

    @property
    def steps(self) -> int:  # type: ignore[override]
        return self.model.num_timesteps

    def learn(self, schedule: Schedule) -> None:
        model, config = self.model, self.config
        while (progress := schedule()) is not None:
            if config.self_play and self._rollouts % _ROLLOUTS_PER_SNAPSHOT == 0:
                assert model.env
                model.env.env_method("set_opponent", self._pool.next_opponents(model.policy))
            rate = config.hyperparameters.learning_rate * (1 - (1 - _LAST_RATE) * progress)
            model.lr_schedule = ConstantSchedule(rate)
            try:
                with torch_threads(self._cores.up_to(config.threads)):
                    model.learn(model.n_steps * model.n_envs, reset_num_timesteps=False)
            except (ValueError, RuntimeError) as error:
                if self.is_finite() and "constraint" not in str(error):
                    raise
                raise FloatingPointError from error  # torch's distributions refuse NaN
            self._rollouts += 1

    def agent(self) -> Agent:
        return ModelAgent(self.model)

    def save(self, folder: Path, history: list[Row], minutes: float, is_best: bool) -> None:
        setattr(self.model, RUN_ATTRIBUTE, self.document(history, minutes))
        if self._network is None:
            if is_best:
                save_model(self.model, folder / SB3_BEST)
            save_model(self.model, folder / SB3_MODEL)
            return
        # The user's classes stay out of the file, so that opening it never imports them.
        arguments, self.model.policy_kwargs = self.model.policy_kwargs, {}
        try:
            save_model(self.model, folder / SB3_CHECKPOINT)
        finally:
            self.model.policy_kwargs = arguments

    def figures(self) -> dict[str, float]:
        self.model.logger.dump(self.steps)
        return self._figures.latest

    def _new_model(self, envs: VecMonitor) -> MaskablePPO:
        config, arguments = self.config, asdict(self.config.hyperparameters)
        del arguments["n_envs"]
        policy: Any = {"cnn": CnnPolicy, "mlp": "MlpPolicy"}.get(config.policy, NetworkPolicy)
        return MaskablePPO(
            policy,
            envs,
            policy_kwargs=self._policy_arguments(),
            rollout_buffer_class=SymmetricRolloutBuffer if config.self_play else None,
            seed=config.seed,
            device=config.device,
            **arguments,
        )

    def restore(self, checkpoint: Checkpoint) -> None:
        """The configuration gives everything but weights and optimiser, so no pickle is read."""
        model = self.model
        with loading(checkpoint.path):
            model.set_parameters(str(checkpoint.path), device=model.device)
            model._n_updates = int(stored_fields(checkpoint.path)["_n_updates"])
        model.num_timesteps = checkpoint.steps
        # A new seed, or it would play the run's first games again.
        model.set_random_seed((self.config.seed + checkpoint.steps) % 2**32)

    def _policy_arguments(self) -> dict[str, Any]:
        if self._network:
            return {
                "features_extractor_class": NetworkOutputs,
                "features_extractor_kwargs": {"network": self._network},
            }
        mlp = {"net_arch": [128, 128], "activation_fn": nn.ReLU}
        return mlp if self.config.policy == "mlp" else {}


def _batch_size(tuning: PpoHyperparameters) -> int:
    """Avoids a last minibatch of one sample, which breaks BatchNorm and normalised advantages."""
    size = tuning.batch_size
    while tuning.n_steps * tuning.n_envs % size == 1:
        size += 1
    return size


class _LatestFigures(KVWriter):
    def __init__(self) -> None:
        self.latest: dict[str, float] = {}

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        self.latest.update({name: float(value) for name, value in key_values.items()})
