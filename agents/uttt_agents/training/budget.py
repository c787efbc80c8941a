"""A run's budget in CPU minutes, and the size of network and batch that makes the most of it."""

import math
from typing import Any, NamedTuple

from uttt_agents.training.config import Config

_STEPS_A_CPU_MINUTE = 400_000  # roughly, for the built-in network
_SMALLEST_SHARE = 256  # with less, a worker's time goes to the optimiser and the averaging


class Size(NamedTuple):
    channels: int
    blocks: int
    joined_batch: int  # of all workers
    largest_share: int  # of one worker, which then stays under 1 GB


# A larger network learns from fewer moves in a CPU minute, but levels off later.
_SIZE_FROM_CPU_MINUTES = {
    0: Size(32, 2, 1024, 512),
    6: Size(48, 3, 2048, 512),
    60: Size(64, 4, 4096, 512),
    600: Size(96, 4, 8192, 256),
    6000: Size(128, 4, 16_384, 256),
}


def cpu_minutes(run: Config[Any]) -> float:
    """By the limit that comes first."""
    by_time = run.minutes * run.workers if run.minutes else math.inf
    return min(by_time, run.steps / _STEPS_A_CPU_MINUTE if run.steps else math.inf)


def size_for(run: Config[Any]) -> Size:
    reached = (least for least in _SIZE_FROM_CPU_MINUTES if least <= cpu_minutes(run))
    return _SIZE_FROM_CPU_MINUTES[max(reached)]


def batch_of_a_worker(run: Config[Any]) -> int:
    """For the built-in network: a power of two."""
    size = size_for(run)
    share = 2 ** round(math.log2(size.joined_batch / run.workers))
    return int(min(max(share, _SMALLEST_SHARE), size.largest_share))
