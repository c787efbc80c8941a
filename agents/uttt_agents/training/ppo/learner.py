"""MaskablePPO on the native vector environment, from the parts in `uttt_agents.sb3`."""

import contextlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import KVWriter, Logger
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.common.vec_env import VecMonitor
from torch import nn

from uttt_agents.adapters.sb3_file import loading, save_model, stored_fields
from uttt_agents.execution.hardware import FreeCores
from uttt_agents.sb3 import BoardPolicy, SelfPlayCallback
from uttt_agents.sb3.settings import DecayingRate
from uttt_agents.storage.checkpoints import RUN_ATTRIBUTE, Checkpoint
from uttt_agents.storage.history import Row
from uttt_agents.storage.migrations import migrated_policy
from uttt_agents.storage.run_files import EXPORTED, SB3_BEST, SB3_CHECKPOINT, SB3_MODEL
from uttt_agents.training.algorithms import CLASSIC_POLICIES
from uttt_agents.training.config import Config
from uttt_agents.training.hyperparameters import PpoHyperparameters
from uttt_agents.training.learner import PolicyLearner, Schedule
from uttt_agents.training.ppo.policies import CnnPolicy
from uttt_agents.training.ppo.symmetric_buffer import SymmetricRolloutBuffer
from uttt_agents.training.preflight.memory import SAMPLE, check_memory
from uttt_agents.training.preflight.own_network import OwnNetwork
from uttt_env.errors import OptionError
from uttt_env.players.agent import Agent
from uttt_env.players.sb3_agent import ModelAgent
from uttt_env.players.torch_modules import torch_threads
from uttt_env.sb3 import make_vec_env

_UNTIL_PAUSED = 2**62  # steps
_PASSED_TO_PPO = (
    *("n_steps", "batch_size", "n_epochs", "gamma", "gae_lambda", "clip_range"),
    *("ent_coef", "vf_coef", "max_grad_norm"),
)


class PpoLearner(PolicyLearner[PpoHyperparameters]):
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
        self._rate = DecayingRate(tuning.learning_rate, tuning.decay_share)
        opponents = [agents[name] for name in config.fixed_opponents]
        self._self_play: list[BaseCallback] = []
        if config.self_play:
            shares = tuning.opponent_share, tuning.past_share
            self._self_play = [SelfPlayCallback(opponents or None, *shares)]
        self.model = self._new_model(opponents)
        self.model.batch_size = _batch_size(tuning)
        self._figures = _LatestFigures()
        self.model.set_logger(Logger(None, [self._figures]))
        self.trained = policy = self.model.policy
        self.parts = policy.parts() if isinstance(policy, BoardPolicy) else {"network": policy}

    @property
    def steps(self) -> int:  # type: ignore[override]
        return self.model.num_timesteps

    def learn(self, schedule: Schedule) -> None:
        def before_rollout() -> None:
            if (progress := schedule()) is None:
                raise _Pause
            self.model.lr_schedule = ConstantSchedule(self._rate(1 - progress))
            if (threads := self._cores.up_to(self.config.threads)) != torch.get_num_threads():
                torch.set_num_threads(threads)

        callbacks = [*self._self_play, _BeforeRollout(before_rollout)]
        try:
            with torch_threads(1), contextlib.suppress(_Pause):
                self.model.learn(_UNTIL_PAUSED, callbacks, reset_num_timesteps=False)
        except (ValueError, RuntimeError) as error:
            if self.is_finite() and "constraint" not in str(error):
                raise
            raise FloatingPointError from error  # torch's distributions refuse NaN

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

    def restore(self, checkpoint: Checkpoint) -> None:
        """The configuration gives everything but weights and optimiser, so no pickle is read."""
        model = self.model
        with loading(checkpoint.path):
            stored: Any = load_from_zip_file(checkpoint.path, load_data=False, device="cpu")[1]
            stored["policy"] = migrated_policy(stored["policy"])
            model.set_parameters(stored, device=model.device)
            model._n_updates = int(stored_fields(checkpoint.path)["_n_updates"])
        model.num_timesteps = checkpoint.steps
        # A new seed, or it would play the run's first games again.
        model.set_random_seed((self.config.seed + checkpoint.steps) % 2**32)

    def _new_model(self, opponents: list[Agent]) -> MaskablePPO:
        config, tuning = self.config, self.config.hyperparameters
        envs = make_vec_env(
            tuning.n_envs,
            opponent=opponents or "random",  # which self-play replaces
            rules=config.rules,
            agent="random",
            random_opening=(0, config.opening) if tuning.vary_opening else config.opening,
        )
        policy, arguments = self._policy()
        return MaskablePPO(
            policy,
            VecMonitor(envs),
            learning_rate=self._rate,
            policy_kwargs=arguments,
            rollout_buffer_class=SymmetricRolloutBuffer if tuning.augment else None,
            seed=config.seed,
            device=config.device,
            **{name: getattr(tuning, name) for name in _PASSED_TO_PPO},
        )

    def _policy(self) -> tuple[Any, dict[str, Any]]:
        """MaskablePPO's `policy` and `policy_kwargs`."""
        name, tuning, own = self.config.policy, self.config.hyperparameters, self._network
        if name in CLASSIC_POLICIES:
            if tuning.muon or tuning.critic:
                raise OptionError(f"muon and critic do not apply to {name}")
            mlp = {"net_arch": [128, 128], "activation_fn": nn.ReLU}
            return (CnnPolicy, {}) if name == "cnn" else ("MlpPolicy", mlp)
        arguments: dict[str, Any] = {"critic": bool(tuning.critic), "guidance": tuning.guidance}
        if own:
            arguments |= {"network": own.network, "critic": own.critic is not None}
        else:
            shape = "channels", "blocks", "messages"
            arguments |= {"network_kwargs": {key: getattr(tuning, key) for key in shape}}
        if not tuning.muon:
            return BoardPolicy, arguments | {"optimizer_class": torch.optim.Adam}
        return BoardPolicy, arguments | {"optimizer_kwargs": {"weight_decay": tuning.weight_decay}}


def _batch_size(tuning: PpoHyperparameters) -> int:
    """Avoids a last minibatch of one sample, which breaks BatchNorm and normalised advantages."""
    size = tuning.batch_size
    while tuning.n_steps * tuning.n_envs % size == 1:
        size += 1
    return size


class _Pause(Exception):  # noqa: N818
    """Ends `learn` between rollouts. A callback that returns False would lose a step of one."""


class _BeforeRollout(BaseCallback):
    def __init__(self, function: Callable[[], None]) -> None:
        super().__init__()
        self._function = function

    def _on_rollout_start(self) -> None:
        self._function()

    def _on_step(self) -> bool:
        return True


class _LatestFigures(KVWriter):
    def __init__(self) -> None:
        self.latest: dict[str, float] = {}

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        self.latest.update({name: float(value) for name, value in key_values.items()})
