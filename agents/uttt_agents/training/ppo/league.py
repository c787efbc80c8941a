"""`--opponent self`: a pool of the policy's earlier selves, and symmetry augmentation."""

from typing import Any

import numpy as np
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from sb3_contrib.common.maskable.distributions import make_masked_proba_distribution
from stable_baselines3.common.policies import BasePolicy

from uttt_env import symmetry
from uttt_env.players.agent import Agent
from uttt_env.players.sb3_agent import ModelAgent
from uttt_env.players.torch_modules import copy_module

MOST_SNAPSHOTS = 32
_LATEST, _EARLIER = 6, 3  # episodes in ten; the tenth is against the fixed opponents


class Pool:
    """Only two snapshots play at a time, because each costs a forward pass a step."""

    def __init__(self, others: list[Agent], seed: int) -> None:
        self._others = others
        self._snapshots: list[Agent] = []
        self._rng = np.random.default_rng(seed)

    def next_opponents(self, policy: BasePolicy) -> list[Agent]:
        """Take a snapshot of `policy`; it plays with one earlier snapshot and the others."""
        if len(self._snapshots) == MOST_SNAPSHOTS:
            del self._snapshots[self._rng.integers(MOST_SNAPSHOTS // 2)]
        self._snapshots.append(ModelAgent(_frozen(policy), "self"))
        earlier = self._snapshots[self._rng.integers(len(self._snapshots))]
        selves = [self._snapshots[-1]] * _LATEST + [earlier] * _EARLIER
        return [snapshot for snapshot in selves for _ in self._others] + self._others


def _frozen(policy: BasePolicy) -> BasePolicy:
    """A copy without the optimiser, and without the last batch, which the distribution holds."""
    fresh = make_masked_proba_distribution(policy.action_space)
    return copy_module(policy, {id(policy.action_dist): fresh, id(policy.optimizer): None})


class SymmetricRolloutBuffer(MaskableRolloutBuffer):
    """Shows each sample under a random symmetry, a new one in every epoch.

    The old log-probability stays that of the move as it was played: it is the chance that this
    sample was drawn.
    """

    def _get_samples(self, batch_inds: Any, env: Any = None) -> Any:
        samples = super()._get_samples(batch_inds, env)
        turned = np.random.randint(symmetry.COUNT, size=len(batch_inds))
        observations = symmetry.transform_observations(self.observations[batch_inds], turned)
        actions = symmetry.transform_actions(self.actions[batch_inds, 0].astype(int), turned)
        masks = symmetry.transform_masks(self.action_masks[batch_inds], turned)
        return samples._replace(
            observations=self.to_torch(observations, copy=False),
            actions=self.to_torch(actions[:, None], copy=False),
            action_masks=self.to_torch(masks, copy=False),
        )
