"""What klent, alphazero and imitation share: playing both sides, and the losses of the samples."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from uttt_agents.networks.policies import legal_log_policy, sample_actions
from uttt_env.engine.state import CELLS
from uttt_env.games import Games, opening_range


class Decision(NamedTuple):
    """A player's move, policy and value in each game."""

    actions: Tensor  # (n,)
    policies: Tensor  # (n, 81), for the network to learn
    values: Tensor  # (n,), for the side to move


class Samples(NamedTuple):
    planes: Tensor  # (n, 6, 9, 9) int8
    masks: Tensor  # (n, 81) bool
    policies: Tensor  # (n, 81)
    actions: Tensor  # (n,)
    returns: Tensor  # (n,), what the action was worth to the side that took it
    values: Tensor  # (n,), what the position was worth to that side

    def rows(self, indices: np.ndarray | Tensor) -> "Samples":
        indices = torch.as_tensor(indices, device=self.planes.device)
        return Samples(*(column.index_select(0, indices) for column in self))

    def to(self, device: str) -> "Samples":
        return Samples(*(column.to(device) for column in self))


class Losses(NamedTuple):
    policy: Tensor
    value: Tensor


@torch.no_grad()
def rollout(
    games: Games,
    decide: Callable[[Tensor, Tensor], Decision],
    plies: int,
    td_lambda: float,
    rng: np.random.Generator,
) -> Samples:
    """Play `plies` moves in every game by `decide(planes, masks)`, restarting those that end."""
    played, outcomes, estimates = [], [], []
    for ply in range(plies + 1):
        planes, masks = map(torch.as_tensor, games.observe())
        actions, policies, values = (each.cpu() for each in decide(planes, masks))
        estimates.append(values)
        if ply == plies:
            break  # the last position only gives the value to bootstrap from
        rewards, ended = games.play(actions.numpy())
        openings = rng.integers(opening_range(games.random_opening)[1] + 1, size=ended.sum())
        games.restart(ended, random_opening=openings)
        played.append((planes, masks, policies, actions))
        outcomes.append((torch.as_tensor(rewards), torch.as_tensor(ended)))
    planes, masks, policies, actions = map(torch.cat, zip(*played, strict=True))
    returns = torch.cat(lambda_returns(outcomes, estimates[1:], td_lambda))
    values = torch.cat(estimates[:-1]).lerp(returns, td_lambda)
    return Samples(planes, masks, policies, actions, returns, values)


def lambda_returns(
    outcomes: list[tuple[Tensor, Tensor]], next_values: list[Tensor], td_lambda: float
) -> list[Tensor]:
    """Each ply's return is from its mover's side, so the sign flips with every ply."""
    returns, later = [], next_values[-1]
    for (rewards, ended), value in zip(reversed(outcomes), reversed(next_values), strict=True):
        opponents_return = (1 - td_lambda) * value + td_lambda * later
        later = torch.where(ended, rewards, -opponents_return)
        returns.append(later)
    return returns[::-1]


def draw(policies: Tensor, rng: np.random.Generator) -> Tensor:
    uniform = rng.random((len(policies), 1), np.float32)
    return sample_actions(policies, torch.as_tensor(uniform, device=policies.device))


def losses(network: nn.Module, samples: Samples) -> Losses:
    """After its logits, a network may give values of the actions, of the position, or both."""
    logits, *estimates = network(samples.planes.float())
    log_policy = legal_log_policy(logits, samples.masks)
    cross_entropy = -(samples.policies * log_policy).sum() / len(logits)
    squared_error = logits.new_zeros(())
    for values in estimates:
        if values.shape[1] == CELLS:
            errors = values.gather(1, samples.actions[:, None])[:, 0] - samples.returns
        else:
            errors = values[:, 0] - samples.values
        squared_error = squared_error + errors.square().mean()
    return Losses(cross_entropy, squared_error)
