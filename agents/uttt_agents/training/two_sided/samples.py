"""Samples of both sides' moves: playing them, their losses, and a replay buffer."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from uttt_agents.networks.boards import legal_cells, legal_log_policy
from uttt_agents.training.hyperparameters import AlphaZeroHyperparameters, ImitationHyperparameters
from uttt_env import symmetry
from uttt_env.arrays import Array
from uttt_env.engine.observe import PLANES
from uttt_env.engine.state import CELLS
from uttt_env.games import Games, opening_range


class Decision(NamedTuple):
    """A player's move, policy and value in each game."""

    actions: Tensor  # (n,)
    policies: Tensor  # (n, 81), for the network to learn
    values: Tensor  # (n,), for the side to move


class Samples(NamedTuple):
    planes: Tensor  # (n, 6, 9, 9) int8
    policies: Tensor  # (n, 81)
    actions: Tensor  # (n,)
    returns: Tensor  # (n,), what the action was worth to the side that took it
    values: Tensor  # (n,), what the position was worth to that side

    def rows(self, indices: np.ndarray | Tensor) -> "Samples":
        indices = torch.as_tensor(indices, device=self.planes.device)
        return Samples(*(column.index_select(0, indices) for column in self))


@torch.no_grad()
def rollouts(
    games: Games,
    decide: Callable[[Tensor], Decision],
    plies: int,
    td_lambda: float,
    rng: np.random.Generator,
    device: str = "cpu",
) -> Iterator[Samples]:
    """Play `plies` moves in every game by `decide(planes)`, restarting those that end, for ever.

    Each rollout overwrites the last. Its samples stay on `device`, and only the moves come back.
    """

    def buffer(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.zeros(plies + 1, len(games), *shape, dtype=dtype, device=device)

    planes, policies, values = buffer(*PLANES, dtype=torch.int8), buffer(CELLS), buffer()
    actions, rewards, ended = buffer(dtype=torch.int64), buffer(), buffer(dtype=torch.bool)
    seen = torch.empty(len(games), *PLANES, dtype=torch.int8, pin_memory=planes.is_cuda)
    games.observe(out=seen)
    while True:
        for ply in range(plies + 1):
            planes[ply].copy_(seen, non_blocking=True)
            actions[ply], policies[ply], values[ply] = decide(planes[ply])
            if ply < plies:  # the last position only gives the value to bootstrap from
                rewards[ply], ended[ply] = _play(games, actions[ply].cpu().numpy(), rng)
                games.observe(out=seen)
        returns = lambda_returns(rewards[:-1], ended[:-1], values[1:], td_lambda)
        columns = planes, policies, actions, returns, values[:-1].lerp(returns, td_lambda)
        yield Samples(*(column[:plies].flatten(0, 1) for column in columns))


def _play(games: Games, moves: Array, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    if moves.max() == CELLS:  # see `sample_actions`
        raise FloatingPointError
    rewards, ended = games.play(moves)
    openings = rng.integers(opening_range(games.random_opening)[1] + 1, size=ended.sum())
    games.restart(ended, random_opening=openings)
    return torch.as_tensor(rewards), torch.as_tensor(ended)


def lambda_returns(rewards: Tensor, ended: Tensor, next_values: Tensor, td_lambda: float) -> Tensor:
    """All are (plies, n). A return is from its mover's side, so the sign flips with every ply."""
    returns, later = torch.empty_like(rewards), next_values[-1]
    for ply in reversed(range(len(rewards))):
        opponents_return = next_values[ply].lerp(later, td_lambda)
        later = returns[ply] = torch.where(ended[ply], rewards[ply], -opponents_return)
    return returns


def losses(samples: Samples, logits: Tensor, *estimates: Tensor) -> tuple[Tensor, Tensor]:
    """The policy loss and the value loss. A network may value actions, the position, or both."""
    log_policy = legal_log_policy(logits, legal_cells(samples.planes))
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
    played: Iterator[Samples],
    tuning: AlphaZeroHyperparameters | ImitationHyperparameters,
    rng: np.random.Generator,
) -> Iterator[Samples]:
    """Minibatches from the latest samples of `played`, which each come `reuse` times on average."""
    buffer, batch_size, owed = ReplayBuffer(tuning.buffer_size), tuning.batch_size, 0.0
    for samples in played:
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
            policies=torch.as_tensor(symmetry.transform_masks(drawn.policies.numpy(), turns)),
            actions=torch.as_tensor(symmetry.transform_actions(drawn.actions.numpy(), turns)),
        )
