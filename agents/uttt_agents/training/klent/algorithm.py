"""KLENT: self-play without search, regularised by KL divergence and entropy.

From Ota and others, "Revisiting Regularized Policy Optimization for Stable and Efficient
Reinforcement Learning in Two-Player Games", ICML 2026 (arXiv 2602.10894).

One network plays both sides, and gives a logit and an action value Q for each move. It plays
from an improved policy, learns its logits towards that policy, and fits the Q of each move that
it played to a lambda-return. Every sample is used once.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from uttt_agents.training.klent import KlentHyperparameters
from uttt_env.engine.chance import LONGEST_OPENING
from uttt_env.games import Games

_NEVER = -1e9  # the logit of an illegal move


class Samples(NamedTuple):
    planes: Tensor  # (n, 6, 9, 9) int8
    masks: Tensor  # (n, 81) bool
    policies: Tensor  # (n, 81), the improved policy that the move was drawn from
    actions: Tensor  # (n, 1)
    returns: Tensor  # (n,), for the side that moved


class Losses(NamedTuple):
    policy: Tensor
    value: Tensor


def minibatches(
    network: nn.Module,
    games: Games,
    longest_opening: int,
    settings: KlentHyperparameters,
    rng: np.random.Generator,
) -> Iterator[Samples]:
    """Play and hand out samples for ever, each rollout with the weights of that moment."""
    # Games that begin at different depths soon give every rollout all phases of the game.
    games.restart(random_opening=rng.integers(LONGEST_OPENING + 1, size=len(games)))
    while True:
        network.eval()
        rollout = play(network, games, longest_opening, settings, rng)
        network.train()
        order = torch.as_tensor(
            rng.permutation(len(rollout.actions)), device=rollout.actions.device
        )
        # No minibatch of one, which BatchNorm refuses.
        count = min(round(len(order) / settings.batch_size), len(order) // 2)
        for rows in order.tensor_split(max(1, count)):
            yield Samples(*(column.index_select(0, rows) for column in rollout))


@torch.no_grad()
def play(
    network: nn.Module,
    games: Games,
    longest_opening: int,
    settings: KlentHyperparameters,
    rng: np.random.Generator,
) -> Samples:
    """Play `settings.plies` moves in every game, restarting those that end."""
    device = next(network.parameters()).device
    plies, outcomes, values = [], [], []
    for ply in range(settings.plies + 1):
        planes, masks = (torch.as_tensor(each, device=device) for each in games.observe())
        logits, q, *_ = network(planes.float())
        policy, value = improve(logits, q, masks, settings)
        values.append(value)
        if ply == settings.plies:
            break  # this last look was only for the value that the returns start from
        actions = draw(policy, rng)
        rewards, ended = games.play(actions[:, 0].cpu().numpy())
        games.restart(ended, random_opening=rng.integers(longest_opening + 1, size=ended.sum()))
        plies.append((planes, masks, policy, actions))
        outcomes.append(tuple(torch.as_tensor(each, device=device) for each in (rewards, ended)))
    returns = lambda_returns(outcomes, values[1:], settings.td_lambda)
    columns = [*zip(*plies, strict=True), tuple(returns)]
    return Samples(*map(torch.cat, columns))


def improve(
    logits: Tensor, q: Tensor, masks: Tensor, settings: KlentHyperparameters
) -> tuple[Tensor, Tensor]:
    """The policy that best trades Q against entropy and against change, and its mean Q."""
    scores = (q + settings.beta * logits) / (settings.alpha + settings.beta)
    policy = torch.where(masks, scores, _NEVER).softmax(dim=1)
    value = (policy * torch.where(masks, q, 0)).sum(dim=1)
    if not value.isfinite().all():
        raise FloatingPointError
    return policy, value


def draw(policy: Tensor, rng: np.random.Generator) -> Tensor:
    """(n, 1) actions. This is several times as fast as `torch.multinomial`."""
    cumulative = policy.cumsum(dim=1)
    shares = torch.as_tensor(1 - rng.random((len(policy), 1), np.float32), device=policy.device)
    return torch.searchsorted(cumulative, shares * cumulative[:, -1:])


def lambda_returns(
    outcomes: list[tuple[Tensor, ...]], next_values: list[Tensor], td_lambda: float
) -> list[Tensor]:
    """For each ply, from its mover's side: so the sign flips with every ply."""
    returns, later = [], next_values[-1]
    for (rewards, ended), value in zip(reversed(outcomes), reversed(next_values), strict=True):
        opponents_return = (1 - td_lambda) * value + td_lambda * later
        later = torch.where(ended, rewards, -opponents_return)
        returns.append(later)
    return returns[::-1]


def losses(network: nn.Module, samples: Samples) -> Losses:
    """A network may have a value for the position as a third output, which learns the return."""
    logits, q, *position_values = network(samples.planes.float())
    log_policy = torch.where(samples.masks, logits, _NEVER).log_softmax(dim=1)
    cross_entropy = -(samples.policies * log_policy).sum() / len(logits)
    estimates = [q.gather(1, samples.actions), *position_values]
    errors = [nn.functional.mse_loss(each[:, 0], samples.returns) for each in estimates]
    return Losses(cross_entropy, torch.stack(errors).sum())
