"""`MaskedDQN` and its policies. An illegal move has the lowest value, so no maximum picks it."""

from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import DQN
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import CombinedExtractor
from stable_baselines3.common.type_aliases import MaybeCallback, PyTorchObs, Schedule
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor, nn

from uttt_agents.layers import BoardNetwork
from uttt_agents.networks.boards import NEVER, legal_cells
from uttt_agents.networks.calling import logits_and_values
from uttt_agents.networks.move_network import MoveNetwork
from uttt_agents.networks.muon import Muon
from uttt_agents.sb3.modules import NetworkLike, checked_network, new_optimizer
from uttt_agents.sb3.observations import BoardReader, check_rewards
from uttt_agents.sb3.policy import BoardPolicy
from uttt_agents.sb3.settings import dqn_settings
from uttt_env.arrays import Array
from uttt_env.errors import OptionError
from uttt_env.players.sb3_agent import take_rules_of_its_env
from uttt_env.players.torch_agent import copy_module


class MaskedDQNPolicy(DQNPolicy):
    """SB3's `MlpPolicy` with all its arguments, for any of the environment's formats."""

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Discrete,
        lr_schedule: Schedule,
        **arguments: Any,
    ) -> None:
        self.reader = BoardReader("MaskedDQN", observation_space, action_space)
        if isinstance(observation_space, spaces.Dict):
            arguments.setdefault("features_extractor_class", CombinedExtractor)
        super().__init__(observation_space, action_space, lr_schedule, **arguments)

    def make_q_net(self) -> QNetwork:
        arguments = self._update_features_extractor(self.net_args, features_extractor=None)
        return _MaskedQNetwork(**arguments).to(self.device)

    def after_update(self) -> None:
        """Called when the weights have changed."""


class BoardDQNPolicy(MaskedDQNPolicy):
    """Takes the `network`, `network_kwargs` and optimiser of `BoardPolicy`."""

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Discrete,
        lr_schedule: Schedule,
        network: NetworkLike = BoardNetwork,
        network_kwargs: dict[str, Any] | None = None,
        optimizer_class: type[torch.optim.Optimizer] = Muon,
        optimizer_kwargs: dict[str, Any] | None = None,
    ) -> None:
        self._arguments: dict[str, Any] = {"network": network, "network_kwargs": network_kwargs}
        optimizer = {"optimizer_class": optimizer_class, "optimizer_kwargs": optimizer_kwargs}
        super().__init__(observation_space, action_space, lr_schedule, **optimizer)

    @property
    def network(self) -> nn.Module:
        return self.q_net.get_submodule("network")

    @property
    def playing_network(self) -> nn.Module | None:
        """None for a user's network, whose action values are not to be read as logits."""
        return self.network if isinstance(self.network, MoveNetwork) else None

    def after_update(self) -> None:
        if isinstance(self.network, MoveNetwork):
            self.network.play_by_values()

    def _build(self, lr_schedule: Schedule) -> None:
        network, _ = checked_network(**self._arguments)
        self.q_net = _BoardQNetwork(self, network)  # type: ignore[assignment]
        self.after_update()
        self.q_net_target = copy_module(self.q_net, {})
        self.q_net_target.set_training_mode(False)
        self.optimizer = new_optimizer(self, [self.network], lr_schedule(1))

    def _get_constructor_parameters(self) -> dict[str, Any]:
        inherited = super()._get_constructor_parameters()
        names = "observation_space", "action_space", "lr_schedule"
        names_of_optimizer = "optimizer_class", "optimizer_kwargs"
        return self._arguments | {name: inherited[name] for name in (*names, *names_of_optimizer)}


class _MaskedQNetwork(QNetwork):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._reader = BoardReader("MaskedDQN", self.observation_space, self.action_space)

    def forward(self, obs: PyTorchObs) -> Tensor:
        return torch.where(legal_cells(self._reader.planes(obs)), super().forward(obs), NEVER)


class _BoardQNetwork(BasePolicy):
    """The built-in network's action values, or a user's 81 logits: what either plays by alone."""

    def __init__(self, policy: MaskedDQNPolicy, network: nn.Module) -> None:
        super().__init__(policy.observation_space, policy.action_space)
        self.network, self._reader = network, policy.reader

    def forward(self, obs: PyTorchObs) -> Tensor:
        planes = self._reader.planes(obs)
        legal = legal_cells(planes)
        logits, values = logits_and_values(self.network, planes)
        is_built_in = isinstance(self.network, MoveNetwork)
        return torch.where(legal, values if is_built_in and values is not None else logits, NEVER)

    def _predict(self, observation: PyTorchObs, deterministic: bool = True) -> Tensor:
        return self.forward(observation).argmax(dim=1)


class MaskedDQN(DQN):
    """SB3's `DQN`, which explores among the legal moves, and takes its targets' maximum over those.

    Its defaults suit this game and the number of environments.

    Args:
        policy: "BoardPolicy", or SB3's "MlpPolicy". The first takes `network`, `network_kwargs`
            and an optimiser in `policy_kwargs`. Your network's 81 logits are its action values.
        env, settings: As for `DQN`.

    >>> from uttt_agents.sb3 import MaskedDQN, SelfPlayCallback
    >>> from uttt_env.sb3 import make_vec_env
    >>> model = MaskedDQN(env=make_vec_env(256, agent="random", random_opening=(0, 30)), seed=0)
    >>> model.learn(4096, callback=SelfPlayCallback()).num_timesteps
    4096
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "BoardPolicy": BoardDQNPolicy,
        "MlpPolicy": MaskedDQNPolicy,
        "MultiInputPolicy": MaskedDQNPolicy,
    }
    policy: MaskedDQNPolicy

    def __init__(self, policy: Any = "BoardPolicy", env: Any = None, **settings: Any) -> None:
        kind = self.policy_aliases.get("BoardPolicy" if policy is BoardPolicy else policy, policy)
        if not (isinstance(kind, type) and issubclass(kind, MaskedDQNPolicy)):
            raise OptionError(
                f"MaskedDQN's policy is 'BoardPolicy' or 'MlpPolicy', not {policy!r}; "
                "an environment goes in env="
            )
        if env is None and settings.get("_init_setup_model", True):
            raise OptionError("MaskedDQN needs an environment, as in MaskedDQN(env=envs)")
        defaults = dqn_settings(getattr(env, "num_envs", 1), issubclass(kind, BoardDQNPolicy))
        super().__init__(kind, env, **defaults | settings)

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int = 1000,
        tb_log_name: str = "MaskedDQN",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> "MaskedDQN":
        """As `DQN.learn`, but logs every 1,000 episodes, since hundreds end in a second."""
        return super().learn(
            total_timesteps, callback, log_interval, tb_log_name, reset_num_timesteps, progress_bar
        )

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        take_rules_of_its_env(self)
        if self.replay_buffer and getattr(self.policy, "playing_network", None) is not None:
            check_rewards(self, self.replay_buffer.rewards)
        super().train(gradient_steps, batch_size)
        self.policy.after_update()

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
    ) -> tuple[Array, Any]:
        """The best legal move, or unless `deterministic`, now and then a random legal one."""
        return self._explore(observation, 0 if deterministic else self.exploration_rate), state

    def _sample_action(
        self, learning_starts: int, action_noise: Any = None, n_envs: int = 1
    ) -> tuple[Array, Array]:
        rate = 1 if self.num_timesteps < learning_starts else self.exploration_rate
        actions = self._explore(self._last_obs, rate)
        return actions, actions

    def _explore(self, observation: Any, rate: float) -> Array:
        """Each game explores by itself, whereas SB3 draws once for all of them."""
        tensors, reader = self.policy.obs_to_tensor(observation)[0], self.policy.reader
        reader.check_unscaled(tensors)
        best = self.policy.predict(observation, deterministic=True)[0]
        if not rate:
            return best
        legal = legal_cells(reader.planes(tensors)).cpu().numpy()
        at_random = np.where(legal, np.random.rand(*legal.shape), -1).argmax(axis=1)
        explores = np.random.random(best.shape) < rate
        return np.where(explores, at_random.reshape(best.shape), best)
