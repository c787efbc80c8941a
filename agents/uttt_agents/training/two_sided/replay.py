"""Learning each sample several times, under random symmetries."""

from collections.abc import Callable, Iterator

import numpy as np
import torch

from uttt_agents.training.hyperparameters import AlphaZeroHyperparameters, ImitationHyperparameters
from uttt_agents.training.two_sided.samples import Samples
from uttt_env import symmetry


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
