"""Worker processes that train one network together, over torch.distributed.

This file needs no torch, so that a command can ask for its place at once.
"""

import os
from typing import NamedTuple


class Place(NamedTuple):
    """A worker's number and the count of workers, in the whole run and on its machine."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1


def place_under_torchrun() -> Place | None:
    """This process's place, if torchrun has started it as one of several."""
    if "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["WORLD_SIZE"] == "1":
        return None
    names = "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"
    return Place(*(int(os.environ[name]) for name in names))
