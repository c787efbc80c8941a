"""A new run's defaults: the usual values in hyperparameters.py, changed by the presets that fit.

Nothing here is timed, so a seed fixes the run.
"""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

from uttt_agents.training.algorithms import BOARD, CLASSIC_POLICIES, DEFAULT_TEACHER
from uttt_agents.training.config import Config
from uttt_env.errors import extra
from uttt_env.rules import preset_for

if TYPE_CHECKING:
    from uttt_agents.training.inputs.own_network import OwnNetwork

Defaults = dict[str, float]  # hyperparameters, and perhaps the "opening"
SHAPE_WITHOUT_MESSAGES: Defaults = {"channels": 32, "blocks": 1, "messages": 0}


class Batches(float):
    """A multiple of the minibatch that the tables below give the network."""


# A preset applies if the run has every trait in its name, and later ones win. The traits are in
# `_traits`: "board" is the built-in network, and "own" a user's.
PRESETS: dict[str, Defaults] = {
    "board, no messages": SHAPE_WITHOUT_MESSAGES,
    # PPO. Longer runs start with twice the entropy bonus.
    "ppo, board, no n_envs": {"n_envs": Batches(1), "batch_size": Batches(1)},
    "ppo, board, new, long": {"ent_boost": 2, "decay_share": 1},
    "ppo, own architecture": {"weight_decay": 0.1},
    "ppo, own architecture, new": {"critic": 1},
    "ppo, slow": {"n_envs": Batches(0.5), "batch_size": Batches(1)},
    "ppo, own, gpu, no n_envs": {"n_envs": Batches(1), "batch_size": Batches(1)},
    "ppo, board, gpu, no n_envs": {"n_envs": Batches(2), "batch_size": Batches(2)},
    "ppo, self and others": {"opponent_share": 0.1},
    "ppo, cnn or mlp": {
        "n_steps": 16,
        "batch_size": 1024,
        "n_epochs": 2,
        "gae_lambda": 0.8,
        "ent_coef": 0.01,
        "vf_coef": 0.5,
        "max_grad_norm": 0.5,
        "decay_share": 1,
        "muon": 0,
        "weight_decay": 0,
        "vary_opening": 0,
        "opponent_share": 0.1,
        "past_share": 0.3,
        "guidance": 0,
    },
    "ppo, cnn or mlp, self-play": {"augment": 1},
    "ppo, adam": {"learning_rate": 0.003},
    "ppo, mlp": {"learning_rate": 0.002},
    "ppo, trained": {"learning_rate": 0.002, "weight_decay": 0, "guidance": 0},
    "ppo, trained, adam": {"learning_rate": 0.0001},
    # KLENT. A user's network knows less than ours, so it takes larger steps in more varied games.
    "klent, board": {"games": Batches(1), "batch_size": Batches(1)},
    "klent, board, no messages": {
        "games": 1024,
        "batch_size": 1024,
        "opening": 4,
        "td_lambda": 0.85,
        "weight_decay": 0,
    },
    "klent, own": {"batch_size": Batches(1), "muon_rows": 64, "td_lambda": 0.8, "opening": 40},
    "klent, fast": {"games": Batches(1), "learning_rate": 0.02, "weight_decay": 0.1},
    "klent, slow": {"games": Batches(0.5), "weight_decay": 0.3},
    "klent, gpu": {"games": Batches(2), "batch_size": Batches(1)},
    "klent, own, no critic": {"value_weight": 64, "alpha": 0.015, "beta": 0.03},
    # A critic learns the values, so lower their weight in the loss.
    "klent, own, critic": {"critic": 1, "value_weight": 1, "alpha": 0.025, "beta": 0.1},
    "klent, trained": {"learning_rate": 0.002, "weight_decay": 0, "alpha": 0.005, "beta": 0.5},
    # Bootstrapping compounds a network's errors, so longer rollouts drift less.
    "klent, trained, own": {"plies": 64},
    # A new critic misleads a trained network, so it has to learn quickly.
    "klent, trained, own, critic": {"critic_speed": 20},
    # AlphaZero. The values of a new, slow network are too poor to repay a longer search.
    "alphazero, own": {
        "games": Batches(0.25),
        "batch_size": Batches(1),
        "buffer_size": Batches(64),
        "value_weight": 1,
        "weight_decay": 0.1,
        "opening": 20,
    },
    "alphazero, slow, new": {
        "simulations": 2,
        "games": Batches(0.5),
        "plies": 8,
        "learning_rate": 0.02,
        "opening": 40,
    },
    "alphazero, gpu": {"games": Batches(1), "batch_size": Batches(1), "buffer_size": Batches(64)},
    "alphazero, trained": {"learning_rate": 0.002, "weight_decay": 0},
    # Imitation. The default teacher's games cost far less than a slow network's updates.
    "imitation, board": {"batch_size": Batches(1)},
    "imitation, slow": {"batch_size": Batches(1), "learning_rate": 0.03},
    "imitation, slow, default teacher": {"keep": 0.25, "reuse": 3},
    "imitation, gpu": {"batch_size": Batches(1), "buffer_size": Batches(64), "keep": 1},
    "imitation, asymmetric teacher": {"symmetries": 1},
    "imitation, trained": {"learning_rate": 0.005, "weight_decay": 0},
}


class Size(NamedTuple):
    channels: int
    blocks: int
    joined_batch: int  # of all workers
    largest_share: int  # of one worker, which then stays under 1 GB


# The built-in network, from so many CPU minutes. A larger one learns more slowly, but for longer.
SIZES = {
    0: Size(32, 2, 1024, 512),
    6: Size(48, 3, 2048, 512),
    60: Size(64, 4, 4096, 512),
    600: Size(96, 4, 8192, 256),
    6000: Size(128, 4, 16_384, 256),
}
# The same on a GPU, where each worker has the whole of such a batch. All fit into 6 GB.
SIZES_ON_A_GPU = {
    0: Size(32, 2, 512, 512),
    2: Size(48, 3, 1024, 1024),
    12: Size(48, 3, 4096, 4096),
    30: Size(128, 4, 4096, 4096),
}
# A minute on a GPU, in CPU minutes. Only under KLENT does the GPU never wait for Python.
GPU_MINUTE = {"ppo": 15, "klent": 40, "alphazero": 3, "imitation": 3}
_SLOWNESS_OF_AN_OLD_GPU = 10  # one without bf16
# The minibatch of a user's network, from so many operations for a position. Four times the cost
# halves it, so that a minute still holds many updates.
BATCH_BY_COST = {0: 512, 686_645: 256, 2_746_582: 128, 10_986_328: 64, 43_945_312: 32}
LARGEST_BATCH_ON_A_GPU = {0: 4096, 10_986_328: 2048, 43_945_312: 1024, 703_125_000: 256}
_SMALLEST_SHARE = 128  # with less, a worker's time goes to the optimiser and the averaging
_LARGEST_BATCH_OF_ALPHAZERO = 256
_STEPS_A_CPU_MINUTE = 400_000  # roughly, for the built-in network
_LONG_RUN = 2  # CPU minutes


def fitted_defaults(run: Config[Any], network: "OwnNetwork | None", is_trained: bool) -> Defaults:
    """In `run.hyperparameters`, whatever the user has left out is still None."""
    size = _row_for(_cpu_minutes(run), SIZES if run.device == "cpu" else SIZES_ON_A_GPU)
    traits = _traits(run, network, is_trained)
    batch = _minibatch(run, network, size)
    shape: Defaults = {"channels": size.channels, "blocks": size.blocks}
    defaults = shape if "board" in traits else {}
    for name, preset in PRESETS.items():
        if traits.issuperset(name.split(", ")):
            defaults |= {k: int(v * batch) if type(v) is Batches else v for k, v in preset.items()}
    if run.algorithm != "ppo" or "cnn or mlp" in traits:
        return defaults
    envs = run.hyperparameters.n_envs or ("own" in traits and defaults.get("n_envs"))
    return _ppo_for(envs) | defaults if envs else defaults


def harder_opponents(run: Config[Any]) -> list[str]:
    """For the periodic evaluation of a long run, because `mcts:100` is beaten in a minute."""
    has_champion = preset_for(run.rules) is not None
    return ["champion:1"] if has_champion and _cpu_minutes(run) > _LONG_RUN else []


def _traits(run: Config[Any], network: "OwnNetwork | None", is_trained: bool) -> set[str]:
    given = vars(run.hyperparameters)
    wants_critic = not is_trained if given.get("critic") is None else given["critic"]
    applies = {
        "board": run.policy == BOARD,
        "gpu": run.device != "cpu",
        "no messages": given["messages"] == 0,
        "cnn or mlp": run.policy in CLASSIC_POLICIES,
        "mlp": run.policy == "mlp",
        "adam": run.policy in CLASSIC_POLICIES or given.get("muon") == 0,
        "no n_envs": given.get("n_envs") is None,
        "long": _cpu_minutes(run) >= _LONG_RUN,
        "self-play": run.self_play,
        "self and others": run.self_play and len(run.opponents) > 1,
        "default teacher": run.teacher == DEFAULT_TEACHER,
        "asymmetric teacher": not (run.teacher or "").startswith(("champion:", "mcts:")),
    }
    traits = {run.algorithm, "trained" if is_trained else "new", *filter(applies.get, applies)}
    if network:
        traits |= {"own", "slow" if network.is_slow else "fast"}
        traits |= {"critic" if network.needs_critic or wants_critic else "no critic"}
        traits |= set() if network.is_built_in else {"own architecture"}
    return traits


def _minibatch(run: Config[Any], network: "OwnNetwork | None", size: Size) -> int:
    """One worker's minibatch, a power of two."""
    if run.device != "cpu":
        flops = network.flops if network else 0
        return min(size.largest_share, _row_for(flops, LARGEST_BATCH_ON_A_GPU))
    if network is None:
        share = 2 ** round(math.log2(size.joined_batch / run.workers))
        return int(min(max(share, _SMALLEST_SHARE), size.largest_share))
    batch = _row_for(network.flops, BATCH_BY_COST)
    return min(batch, _LARGEST_BATCH_OF_ALPHAZERO) if run.algorithm == "alphazero" else batch


def _ppo_for(envs: float) -> Defaults:
    """The rollout and the learning rate that a script would get for that many environments."""
    with extra("train"):
        from uttt_agents.sb3 import ppo_settings
    settings = ppo_settings(envs)
    sizes = {name: settings[name] for name in ("n_steps", "batch_size")}
    return sizes | {"learning_rate": settings["learning_rate"].rate}


def _cpu_minutes(run: Config[Any]) -> float:
    """The run's budget, by the limit that comes first."""
    by_time = run.minutes * run.workers if run.minutes else math.inf
    if run.device != "cpu":
        from uttt_agents.execution.hardware import has_bf16

        by_time *= GPU_MINUTE[run.algorithm] / (
            1 if has_bf16(run.device) else _SLOWNESS_OF_AN_OLD_GPU
        )
    return min(by_time, run.steps / _STEPS_A_CPU_MINUTE if run.steps else math.inf)


def _row_for(amount: float, table: dict[int, Any]) -> Any:
    return table[max(least for least in table if least <= amount)]
