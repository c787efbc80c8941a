"""What a network learns from its critic, beyond the advantages of the moves that it played.

A critic values every legal move, so it says far more about a position than one sampled move does.
"""

from typing import Any

import torch
from torch import Tensor

from uttt_agents.networks.policies import improved_policy
from uttt_env.engine.state import CELLS

_ENTROPY, _KL_PENALTY = 0.025, 0.1  # KLENT's alpha and beta


def guidance_loss(log_policy: Tensor, action_values: Tensor, legal: Tensor) -> Tensor:
    """The cross-entropy to KLENT's improved policy."""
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
