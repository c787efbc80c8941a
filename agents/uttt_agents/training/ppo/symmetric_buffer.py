"""Symmetry augmentation for MaskablePPO. Saved models name this class."""

from typing import Any

import numpy as np
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer

from uttt_env import symmetry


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
