"""Samples of both sides' moves: playing them, their losses, and a replay buffer."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from uttt_agents.networks.boards import legal_log_policy, sample_actions
from uttt_agents.training.hyperparameters import AlphaZeroHyperparameters, ImitationHyperparameters
from uttt_env import symmetry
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


def losses(network: nn.Module, samples: Samples) -> tuple[Tensor, Tensor]:
    """The policy loss and the value loss. A network may value actions, the position, or both."""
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
    return cross_entropy, squared_error


def replayed(
    play: Callable[[], Samples],
    tuning: AlphaZeroHyperparameters | ImitationHyperparameters,
    rng: np.random.Generator,
) -> Iterator[Samples]:
    """Minibatches from the latest samples of `play`, which each come `reuse` times on average."""
    buffer, batch_size, owed = ReplayBuffer(tuning.buffer_size), tuning.batch_size, 0.0
    while True:
        samples = play()
        buffer.add(samples)
        owed += tuning.reuse * len(samples.actions)
        while owed > 0:
            yield buffer.sample(batch_size, tuning.symmetries, rng)
            owed -= batch_size


class ReplayBuffer:
    """A ring of `size` samples, in which new ones replace the oldest."""

    _ring: Samples

    def __init__(self, size: int) -> None:
        self._size, self._added = size, 0

    def add(self, samples: Samples) -> None:
        if not self._added:
            self._ring = Samples(*(each.new_empty(self._size, *each.shape[1:]) for each in samples))
        count = min(len(samples.actions), self._size)
        places = (self._added + torch.arange(count)) % self._size
        for kept, new in zip(self._ring, samples, strict=True):
            kept[places] = new[-count:]
        self._added += count

    def sample(self, count: int, symmetries: int, rng: np.random.Generator) -> Samples:
        """Uniformly drawn samples, each transformed by one of the first `symmetries` of the 8."""
        drawn = self._ring.rows(rng.integers(min(self._added, self._size), size=count))
        turns = rng.integers(symmetries, size=count)
        return drawn._replace(
            planes=torch.as_tensor(symmetry.transform_observations(drawn.planes.numpy(), turns)),
            masks=torch.as_tensor(symmetry.transform_masks(drawn.masks.numpy(), turns)),
            policies=torch.as_tensor(symmetry.transform_masks(drawn.policies.numpy(), turns)),
            actions=torch.as_tensor(symmetry.transform_actions(drawn.actions.numpy(), turns)),
        )
