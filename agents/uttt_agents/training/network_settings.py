"""What klent, alphazero and imitation share in their `Algorithm` and their hyperparameters."""

import math
from typing import Any

from uttt_agents.training.algorithm import Circumstances
from uttt_agents.training.hyperparameter_fields import hyperparameter

CHECKPOINT = "checkpoint.npz"
SLOW = 2e6  # operations for one position; such a network gets few samples in its minute
# Torch spreads operations this small badly over threads. Instead each worker plays its own
# games and steps the shared weights, as in Hogwild. More than two would queue for the GIL.
MOST_WORKERS = 2
_STEPS_A_CPU_MINUTE = 400_000  # roughly, for the built-in network under KLENT
# The built-in network's channels and blocks, from that many CPU minutes on.
_SIZES = {0: (32, 2), 6: (48, 3), 60: (64, 4)}

_RANGES_AND_MEANINGS = {
    "learning_rate": (1e-9, 1e9, "Muon's, for matrices; Adam gets 0.3 of it"),
    "decay_share": (0, 1, "the last part of the run, in which it falls"),
    "momentum": (0, 0.999, "of Muon"),
    "weight_decay": (0, 10, "of the matrices"),
    "muon_rows": (1, 100_000, "a larger matrix is made orthogonal in parts, which is quicker"),
    "td_lambda": (0, 1, "of the lambda-return"),
    "value_weight": (0, 1000, "the weight of the values' loss"),
    "reuse": (0.01, 1000, "how often a position is learned from, on average"),
    "buffer_size": (2, 500_000, "positions that are kept for that, on each thread"),
    "symmetries": (1, 8, "how many it is learned under; 1 leaves it as it was played"),
    "games": (1, 65_536, "games at once, on each thread"),
    "plies": (1, 256, "moves of each game in a rollout"),
    "batch_size": (2, 1_000_000, "samples in a minibatch"),
    "channels": (4, 1024, "the built-in network's width"),
    "blocks": (1, 32, "how often it mixes the boards"),
    "messages": (0, 1, "1 lets its boards hear from those that their cells lead to"),
}
COMMON_FIELDS: dict[str, Any] = {
    "files": (CHECKPOINT,),
    "checkpoints": (CHECKPOINT,),
    "policies": {"cnn": {}},
    "network_shape": ("channels", "blocks", "messages"),
    "dry_run_limits": {"games": 4, "plies": 4, "batch_size": 8, "learning_rate": 1e-3},
    "minutes": 1.0,
    "evaluation_games": 200,
}


def shared(name: str, default: float) -> Any:
    """The field of a hyperparameter that means the same in each of these algorithms."""
    return hyperparameter(default, *_RANGES_AND_MEANINGS[name])


def batch_size_for(flops: int) -> int:
    """The dearer a sample, the fewer in a step, so that a minute still holds many steps."""
    return int(2 ** min(max(round(math.log2(3e5 / math.sqrt(flops + 1))), 5), 9))


def cpu_minutes(steps: int | None, minutes: float | None, threads: int) -> float:
    """Of a run that ends at whichever limit is set and comes first."""
    by_time = minutes * min(threads, MOST_WORKERS) if minutes else math.inf
    return min(by_time, steps / _STEPS_A_CPU_MINUTE if steps else math.inf)


def has_messages(run: Circumstances) -> bool:
    return run.flops is None and bool(run.given.get("messages", 1))


def shape_for(minutes: float) -> dict[str, float]:
    """A larger network learns from fewer moves in a CPU minute, but levels off later."""
    channels, blocks = _SIZES[max(least for least in _SIZES if least <= minutes)]
    return {"messages": 1, "channels": channels, "blocks": blocks}
