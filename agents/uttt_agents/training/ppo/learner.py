"""MaskablePPO on the native vector environment, from the parts in `uttt_agents.sb3`.

Earlier versions of the model, which self-play may meet, are not saved for a resumed run.
"""

import functools
import math
from pathlib import Path
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import KVWriter, Logger
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.common.vec_env import VecMonitor
from torch import nn

from uttt_agents.loading.sb3_file import loading, save_model
from uttt_agents.loading.state_dicts import state_in_zip
from uttt_agents.sb3 import BoardPolicy, SelfPlayCallback
from uttt_agents.sb3.settings import LAST_RATE, DecayingRate
from uttt_agents.storage.archives import stored_fields
from uttt_agents.storage.checkpoints import RUN_ATTRIBUTE, Checkpoint
from uttt_agents.storage.migrations import migrated_policy
from uttt_agents.storage.run_files import EXPORTED, SB3_BEST, SB3_CHECKPOINT, SB3_MODEL, Row
from uttt_agents.training.algorithms import CLASSIC_POLICIES
from uttt_agents.training.hyperparameters import PpoHyperparameters
from uttt_agents.training.learner import PolicyLearner, Schedule
from uttt_agents.training.ppo.policies import CnnPolicy
from uttt_agents.training.ppo.symmetric_buffer import SymmetricRolloutBuffer
from uttt_env.errors import OptionError
from uttt_env.players.agent import Agent
from uttt_env.players.sb3_agent import ModelAgent
from uttt_env.sb3 import make_vec_env

_PASSED_TO_PPO = (
    *("n_steps", "batch_size", "n_epochs", "gamma", "gae_lambda", "clip_range"),
    *("ent_coef", "vf_coef", "max_grad_norm"),
)


class PpoLearner(PolicyLearner[PpoHyperparameters]):
    def set_up(self) -> None:
        config, network, tuning = self.config, self.own_network, self.config.hyperparameters
        self.exported = network.network if network else None
        self.model_file = EXPORTED if network else SB3_MODEL
        opponents = [self.agents[name] for name in config.fixed_opponents]
        self._self_play: list[BaseCallback] = []
        if config.self_play:
            shares = tuning.opponent_share, tuning.past_share
            self._self_play = [SelfPlayCallback(opponents or None, *shares)]
        self.model = self._new_model(opponents)
        self.model.batch_size = _batch_size(tuning)
        self._figures = _LatestFigures()
        self.model.set_logger(Logger(None, [self._figures]))
        self.trained = policy = self.model.policy
        self.optimizer = policy.optimizer
        self.parts = policy.parts() if isinstance(policy, BoardPolicy) else {"network": policy}

    @property
    def steps(self) -> int:
        return self.model.num_timesteps

    @steps.setter
    def steps(self, steps: int) -> None:
        self.model.num_timesteps = steps

    def learn(self, schedule: Schedule) -> None:
        """The loop of `MaskablePPO.learn`, which a pause leaves exactly as it was."""
        model, callback, tuning = self.model, self._callback, self.config.hyperparameters
        needs_masks = not isinstance(model.policy, BoardPolicy)  # which reads them in the planes
        assert model.env
        try:
            for progress in self.rounds(schedule):
                model.lr_schedule = ConstantSchedule(_rate_at(progress, tuning))
                model.ent_coef = tuning.ent_coef * (1 + (tuning.ent_boost - 1) * (1 - progress))
                model.collect_rollouts(
                    model.env, callback, model.rollout_buffer, model.n_steps, needs_masks
                )
                self.steps += (self.group.size - 1) * model.n_steps * model.n_envs
                self._train()
        except (ValueError, RuntimeError) as error:
            if self.is_finite() and "constraint" not in str(error):
                raise
            raise FloatingPointError from error  # torch's distributions refuse NaN
        self.share_weights()

    @functools.cached_property
    def _callback(self) -> BaseCallback:
        """Built at the first rollout, because building it resets the games."""
        if self.steps or self.group.rank:
            self.model.set_random_seed(int(self.new_rng().integers(2**32)))
        _, callback = self.model._setup_learn(0, self._self_play, reset_num_timesteps=False)
        callback.on_training_start({}, {})
        return callback

    def _train(self) -> None:
        """With several workers, clip the averaged gradient and not each worker's own."""
        model, largest_norm = self.model, self.config.hyperparameters.max_grad_norm
        if self.group.size == 1:
            model.train()
            return

        def before_step(*_optimizer_and_arguments: object) -> None:
            self.average_gradients()
            nn.utils.clip_grad_norm_(self.trained.parameters(), largest_norm)

        model.max_grad_norm = math.inf
        try:
            with self.optimizer.register_step_pre_hook(before_step):
                model.train()
        finally:
            model.max_grad_norm = largest_norm

    def agent(self) -> Agent:
        return ModelAgent(self.model)

    def save(self, folder: Path, history: list[Row], minutes: float, is_best: bool) -> None:
        setattr(self.model, RUN_ATTRIBUTE, self.document(history, minutes))
        if self.own_network is None:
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
        self.model.dump_logs()
        return self._figures.latest

    def restore(self, checkpoint: Checkpoint) -> None:
        """The configuration gives everything but weights and optimiser, so no pickle is read."""
        with loading(path := checkpoint.path):
            self.trained.load_state_dict(migrated_policy(state_in_zip(path, "policy")))
            self.optimizer.load_state_dict(state_in_zip(path, "policy.optimizer"))
            self.model._n_updates = int(stored_fields(path)["_n_updates"])
        self.steps = checkpoint.steps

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
            learning_rate=DecayingRate(tuning.learning_rate),  # for a script that goes on with it
            policy_kwargs=arguments,
            rollout_buffer_class=SymmetricRolloutBuffer if tuning.augment else None,
            seed=config.seed,
            device=config.device,
            **{name: getattr(tuning, name) for name in _PASSED_TO_PPO},
        )

    def _policy(self) -> tuple[Any, dict[str, Any]]:
        """MaskablePPO's `policy` and `policy_kwargs`."""
        name, tuning, own = self.config.policy, self.config.hyperparameters, self.own_network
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


def _rate_at(progress: float, tuning: PpoHyperparameters) -> float:
    """A run knows its length, so its rate can fall linearly over the final `decay_share`."""
    left = min(1, (1 - progress) / tuning.decay_share) if tuning.decay_share else 1
    return tuning.learning_rate * (1 - (1 - LAST_RATE) * (1 - left))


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
