"""The policies of `MaskedDQN`. An illegal move has the lowest value, so no maximum picks it."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import CombinedExtractor
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor, nn

from uttt_agents.layers import BoardNetwork
from uttt_agents.networks.move_network import MoveNetwork
from uttt_agents.networks.muon import Muon
from uttt_agents.networks.policies import NEVER
from uttt_agents.sb3.modules import NetworkLike, checked_network, logits_and_values, new_optimizer
from uttt_agents.sb3.observations import BoardReader, legal_cells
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
