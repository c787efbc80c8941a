"""Refusing rewards that the built-in network's values, which end at -1 and 1, cannot follow."""

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm

from uttt_env.arrays import Array
from uttt_env.errors import OptionError

_LARGEST_RETURN = 1.5  # leaves room for a small bonus on top of a win


def check_rewards(model: BaseAlgorithm, returns: Array) -> None:
    """`returns` are those that the model is about to learn from."""
    normaliser = model.get_vec_normalize_env()
    if normaliser and normaliser.norm_reward:
        cause, advice = "VecNormalize scales the rewards beyond that", "remove it"
    elif (largest := np.abs(returns).max()) > _LARGEST_RETURN:
        cause = f"this environment gives a return of size {largest:.3g}"
        advice = "scale its rewards so that those of a game add up to at most 1"
    else:
        return
    raise OptionError(f"the built-in network's values lie within -1 and 1, but {cause}; {advice}")
