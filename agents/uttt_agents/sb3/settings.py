"""The settings of PPO, A2C and DQN for this game, and the learning rate's schedule."""

import math
from dataclasses import dataclass
from typing import Any

from stable_baselines3 import A2C
from torch.optim import RMSprop

from uttt_env.players.sb3_agent import calling_model
from uttt_env.support import checks

LAST_RATE = 0.05  # the lowest learning rate, as a fraction of the first
_UPDATES_AT_FULL_RATE = 200
_RATE_OF_A2C = 7e-4  # SB3's default, at which Muon learns far more slowly than RMSprop
_LEAST_STEPS = 8  # of each game in a rollout
_LEAST_MINIBATCHES = 4  # in a rollout
_SMALLEST_BATCH, _LARGEST_BATCH = 128, 512


@dataclass(frozen=True)
class DecayingRate:
    """An SB3 schedule: `rate` for a model's first 200 updates, and then inversely to their count.

    It ignores SB3's progress, which runs from 1 to 0 in every call of `learn`.
    """

    rate: float

    def __call__(self, _progress_remaining: float) -> float:
        model = calling_model("_update_learning_rate")
        updates = 0 if model is None else _updates_of(model)
        return self.rate * max(
            LAST_RATE, _UPDATES_AT_FULL_RATE / max(updates, _UPDATES_AT_FULL_RATE)
        )


def _updates_of(model: Any) -> int:
    """The model's gradient steps, also across `save` and `load`. PPO counts only epochs."""
    if not hasattr(model, "n_epochs"):
        return int(model._n_updates)
    return int(model._n_updates * math.ceil(model.n_steps * model.n_envs / model.batch_size))


def ppo_settings(envs: Any, learning_rate: float | None = None) -> dict[str, Any]:
    """Arguments of `MaskablePPO` or `PPO` that suit `BoardPolicy` and this many environments.

    Args:
        envs: A `VecEnv`, one Gymnasium environment, or their number.
        learning_rate: By default from 0.01 to 0.02, by the size of a minibatch. Give a network that
            is already trained about 0.002. It falls with the number of updates that the model has
            made, however those are split into calls of `learn`.

    >>> from uttt_agents.sb3 import ppo_settings
    >>> settings = ppo_settings(512) | {"ent_coef": 0.01}
    >>> settings["n_steps"], settings["batch_size"]
    (8, 512)
    """
    count = 1 if hasattr(envs, "action_space") else envs
    count = checks.integer("the number of environments", getattr(envs, "num_envs", count), 1)
    steps, batch_size = _rollout_shape(count)
    if learning_rate is None:
        learning_rate = round(0.02 * min(1, batch_size / _LARGEST_BATCH) ** 0.5, 3)
    return {
        "learning_rate": DecayingRate(checks.number("learning_rate", learning_rate, 0, 10)),
        "n_steps": steps,
        "batch_size": batch_size,
        "n_epochs": 1,
        "gamma": 1.0,
        "gae_lambda": 0.6,
        "ent_coef": 0.06,
        "vf_coef": 8.0,
        "max_grad_norm": 1e9,  # no clipping, because Muon normalises its steps
    }


def _rollout_shape(count: int) -> tuple[int, int]:
    """`n_steps` for `count` environments, and a `batch_size` that leaves no remainder."""
    wanted = min(max(count, _SMALLEST_BATCH), _LARGEST_BATCH)
    steps = max(_LEAST_STEPS, round(_LEAST_MINIBATCHES * wanted / count))
    divisors = (size for size in range(2, count * steps + 1) if count * steps % size == 0)
    return steps, min(divisors, key=lambda size: abs(math.log(size / wanted)))


def undo_defaults_of_a2c() -> bool:
    """If a new `A2C` has put RMSprop where no optimiser was named, take it out, with its rate."""
    model = calling_model("__init__")
    given = model.policy_kwargs if isinstance(model, A2C) else {}
    options = given.get("optimizer_kwargs") or {}
    is_as_a2c_writes = options == {"alpha": 0.99, "eps": options.get("eps"), "weight_decay": 0}
    if not (given.get("optimizer_class") is RMSprop and is_as_a2c_writes):
        return False
    del given["optimizer_class"], given["optimizer_kwargs"]
    if model.learning_rate == _RATE_OF_A2C:
        model.learning_rate = DecayingRate(0.01)
        model._setup_lr_schedule()
    return True


def dqn_settings(count: int, uses_muon: bool) -> dict[str, Any]:
    """The defaults of `MaskedDQN` for `count` environments."""
    return {
        "learning_rate": DecayingRate(0.02 if uses_muon else 0.002),
        "buffer_size": max(20_000, 16 * count),
        "learning_starts": 0,  # SB3 would wait again in every call of `learn`
        "batch_size": 256,
        "gamma": 1.0,
        "train_freq": max(1, 64 // count),
        "gradient_steps": max(1, count // 256),
        "target_update_interval": max(8 * min(max(count, 64), 256), count),  # about 8 updates
        "exploration_initial_eps": 0.1,
        "exploration_final_eps": 0.1,
    }
