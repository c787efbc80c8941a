"""From a network's outputs to a policy over the legal moves, and from that to a move."""

import torch
from torch import Tensor

NEVER = -1e8  # the logit or the value of an illegal move, as in sb3-contrib


def legal_log_policy(logits: Tensor, legal: Tensor) -> Tensor:
    return torch.where(legal, logits, NEVER).log_softmax(dim=1)


def improved_policy(logits: Tensor, q: Tensor, legal: Tensor, alpha: float, beta: float) -> Tensor:
    """KLENT's: it maximises Q, plus `alpha` times the entropy, less `beta` times the KL change."""
    return torch.where(legal, (q + beta * logits) / (alpha + beta), NEVER).softmax(dim=1)


def sample_actions(policies: Tensor, uniform: Tensor) -> Tensor:
    """(n,), for `uniform` numbers (n, 1) in [0, 1). Several times as fast as `multinomial`."""
    cumulative = policies.cumsum(dim=1)
    return torch.searchsorted(cumulative, (1 - uniform) * cumulative[:, -1:])[:, 0]
