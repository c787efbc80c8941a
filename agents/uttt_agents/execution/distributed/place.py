"""A worker's place among the others. It needs no torch, so that a command can ask at once."""

import os
from typing import NamedTuple


class Place(NamedTuple):
    """Its number and the count of workers, in the whole run and on its machine. The first is 0."""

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
