"""`BoardPolicy`: a network of the board as SB3's actor and critic."""

from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import (
    MaskableCategoricalDistribution,
    MaskableDistribution,
)
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor, nn

from uttt_agents.layers import BoardNetwork
from uttt_agents.networks.boards import (
    improved_policy,
    legal_cells,
    legal_log_policy,
    sample_actions,
)
from uttt_agents.networks.calling import logits_and_values
from uttt_agents.networks.move_network import MoveNetwork
from uttt_agents.networks.muon import Muon
from uttt_agents.sb3.modules import NetworkLike, checked_network, new_optimizer
from uttt_agents.sb3.observations import BoardReader, check_rewards
from uttt_agents.sb3.settings import undo_defaults_of_a2c
from uttt_env.engine.state import CELLS
from uttt_env.errors import OptionError
from uttt_env.players.sb3_agent import calling_model, take_rules_of_its_env
from uttt_env.players.torch_agent import set_training
from uttt_env.support import checks

_ENTROPY, _KL_PENALTY = 0.025, 0.1  # KLENT's alpha and beta


class _Outputs(NamedTuple):
    legal: Tensor
    log_policy: Tensor
    own_values: Tensor | None  # the network's: (n, 1), or (n, 81) with one for each move
    values: Tensor  # the critic's, or else `own_values`


class BoardPolicy(MaskableActorCriticPolicy):
    """A policy for `MaskablePPO`, `PPO` and `A2C` that only ever plays legal moves.

    It reads the legal cells from the observation, in any of the environment's formats. The built-in
    network's values lie within -1 and 1, so normalised rewards and returns beyond 1.5 are refused.

    These arguments go in `policy_kwargs`:

    Args:
        network: A torch module from planes (n, 6, 9, 9) to logits (n, 81) and perhaps values, or a
            class or function that makes one. A module is trained in place.
        network_kwargs: For that class, as in `{"channels": 64}`.
        critic: Whether a small built-in network learns the values beside it. By default every
            network but the built-in one gets a critic. The critic never plays.
        guidance: The weight of a loss that moves the policy towards the moves that the critic
            values most. Most new networks learn far faster with it. Give a trained one 0.
            Only the model's own update adds it, and logs it as "train/guidance_loss".
        optimizer_class, optimizer_kwargs: By default Muon for the matrices and Adam for the rest.
            That holds under `A2C` too, whose default learning rate then gives way to one for Muon.

    Attributes:
        network, critic: The modules; the critic may be None.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        network: NetworkLike = BoardNetwork,
        network_kwargs: dict[str, Any] | None = None,
        critic: bool | None = None,
        guidance: float = 50.0,
        optimizer_class: type[torch.optim.Optimizer] = Muon,
        optimizer_kwargs: dict[str, Any] | None = None,
        use_sde: bool = False,  # PPO and A2C pass it to every policy
    ) -> None:
        self._reader = BoardReader("BoardPolicy", observation_space, action_space)
        self._guidance = checks.number("guidance", guidance, 0, 1e6)
        self._arguments = {"network": network, "network_kwargs": network_kwargs, "critic": critic}
        if undo_defaults_of_a2c():
            optimizer_class, optimizer_kwargs = Muon, None
        super().__init__(
            observation_space,
            action_space,
            lr_schedule,
            optimizer_class=optimizer_class,
            optimizer_kwargs=optimizer_kwargs,
        )
        self.network, has_values = checked_network(network, network_kwargs)
        if critic is None:
            critic = not isinstance(self.network, MoveNetwork)
        if not (critic or has_values):
            raise OptionError("this network gives no values, so it needs critic=True")
        self.critic = MoveNetwork() if critic else None
        self.optimizer = new_optimizer(self, [*self.parts().values()], lr_schedule(1))

    @property
    def playing_network(self) -> nn.Module:
        return self.network

    def parts(self) -> dict[str, nn.Module]:
        """The network and any critic."""
        return {"network": self.network} | ({} if self.critic is None else {"critic": self.critic})

    def forward(
        self, obs: PyTorchObs, deterministic: bool = False, action_masks: np.ndarray | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """An action for each observation, the position's value and the action's log-probability."""
        self._reader.check_unscaled(obs)
        outputs = self._outputs(obs, action_masks)
        actions = _choose(outputs.log_policy, deterministic)
        return actions, _position_values(outputs), _of(outputs.log_policy, actions)

    def evaluate_actions(
        self, obs: PyTorchObs, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The values that should learn the returns, the log-probabilities, and the entropies."""
        _, log_policy, _, values = outputs = self._outputs(obs, action_masks)
        if values.shape[1] == CELLS:
            values = _of(values, actions)[:, None]
        # Any other caller, such as behavioural cloning, gets only the gradient of its own loss.
        if (model := calling_model("train")) and model.policy is self:
            take_rules_of_its_env(model)
            if self.critic is not None or isinstance(self.network, MoveNetwork):
                check_rewards(model, model.rollout_buffer.returns)
            if self.critic is not None:
                values = with_auxiliary_loss(values, self._loss_from_critic(outputs, model.logger))
        return (
            values,
            _of(log_policy, actions),
            -(log_policy.softmax(dim=1) * log_policy).sum(dim=1),
        )

    def predict_values(self, obs: PyTorchObs) -> Tensor:
        return _position_values(self._outputs(obs, None))

    def get_distribution(
        self, obs: PyTorchObs, action_masks: np.ndarray | None = None
    ) -> MaskableDistribution:
        log_policy = self._log_policy(obs, action_masks)
        return MaskableCategoricalDistribution(CELLS).proba_distribution(log_policy)

    def set_training_mode(self, mode: bool) -> None:
        self.training = mode
        for module in self.parts().values():
            set_training(module, mode)

    def _build(self, lr_schedule: Schedule) -> None:
        """SB3's own layers are not needed."""

    def _predict(
        self,
        observation: PyTorchObs,
        deterministic: bool = False,
        action_masks: np.ndarray | None = None,
    ) -> Tensor:
        self._reader.check_unscaled(observation)
        return _choose(self._log_policy(observation, action_masks), deterministic)

    def _loss_from_critic(self, outputs: _Outputs, logger: Logger) -> Tensor:
        legal, log_policy, own_values, values = outputs
        loss = guidance_loss(log_policy, values, legal)
        if self._guidance:
            logger.record_mean("train/guidance_loss", loss.item())
        loss = self._guidance * loss
        if own_values is None:
            return loss
        # A search needs the network's own values, because it has no critic.
        return loss + max(1, self._guidance) * own_value_loss(own_values, log_policy, values)

    def _log_policy(self, obs: PyTorchObs, action_masks: Any) -> Tensor:
        planes = self._reader.planes(obs)
        legal = legal_cells(planes, action_masks)
        return legal_log_policy(logits_and_values(self.network, planes)[0], legal)

    def _outputs(self, obs: PyTorchObs, action_masks: Any) -> _Outputs:
        planes = self._reader.planes(obs)
        legal = legal_cells(planes, action_masks)
        critics = None if self.critic is None else self.critic(planes)[1]
        logits, own_values = logits_and_values(self.network, planes)  # last: it may modify `planes`
        if own_values is not None and own_values.shape[1] == CELLS:
            own_values = torch.where(legal, own_values, 0)  # it may mask with an infinity
        values = own_values if critics is None else critics
        assert values is not None
        return _Outputs(legal, legal_log_policy(logits, legal), own_values, values)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return self._arguments | {
            "observation_space": self.observation_space,
            "action_space": self.action_space,
            "lr_schedule": self._dummy_schedule,
            "guidance": self._guidance,
            "optimizer_class": self.optimizer_class,
            "optimizer_kwargs": self.optimizer_kwargs,
        }


def _of(by_move: Tensor, actions: Tensor) -> Tensor:
    return by_move.gather(1, actions.long().view(-1, 1))[:, 0]


def _position_values(outputs: _Outputs) -> Tensor:
    if outputs.values.shape[1] != CELLS:
        return outputs.values
    return (outputs.log_policy.detach().softmax(dim=1) * outputs.values).sum(dim=1, keepdim=True)


def _choose(log_policy: Tensor, deterministic: bool) -> Tensor:
    if log_policy.isnan().any():
        raise FloatingPointError("the policy is no longer finite; try a lower learning_rate")
    if deterministic:
        return log_policy.argmax(dim=1)
    uniform = torch.rand(len(log_policy), 1, device=log_policy.device)
    return sample_actions(log_policy.softmax(dim=1), uniform)


def guidance_loss(log_policy: Tensor, action_values: Tensor, legal: Tensor) -> Tensor:
    """The cross-entropy to KLENT's improved policy.

    A critic values every legal move, which says far more than the one move that was sampled.
    """
    improved = improved_policy(log_policy, action_values, legal, _ENTROPY, _KL_PENALTY)
    return -(improved.detach() * log_policy).sum(dim=1).mean()


def own_value_loss(own: Tensor, log_policy: Tensor, action_values: Tensor) -> Tensor:
    """The squared error of a network's own values, (n, 1) or (n, 81), against the critic's."""
    policy, targets = log_policy.detach().softmax(dim=1), action_values.detach()
    if own.shape[1] != CELLS:
        return (own[:, 0] - (policy * targets).sum(dim=1)).square().mean()
    return (policy * (own - targets).square()).sum(dim=1).mean()


def with_auxiliary_loss(tensor: Tensor, loss: Tensor) -> Tensor:
    """`tensor`, such that a backward pass through it minimises `loss` as well.

    SB3's algorithms compute their loss themselves, and have no place for a policy to add to it.
    """
    result: Tensor = _AuxiliaryLoss.apply(tensor, loss)  # type: ignore[no-untyped-call]
    return result


class _AuxiliaryLoss(torch.autograd.Function):
    @staticmethod
    def forward(_context: Any, tensor: Tensor, _loss: Tensor) -> Tensor:
        return tensor.clone()

    @staticmethod
    def backward(_context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        return gradients[0], gradients[0].new_ones(())
