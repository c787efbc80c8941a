"""The network's inputs as a sparse matrix: about one in sixteen is 1."""

from typing import NamedTuple

import numpy as np
import torch

from uttt_agents.networks.patterns import NETWORK_FEATURES, network_features
from uttt_env.arrays import Array
from uttt_env.engine.jit import kernel

# Inputs in order: each board's features, the same for each board when it is forced, the turn.
_FIRST_FORCED = 9 * NETWORK_FEATURES
_FIRST_TURN = 2 * _FIRST_FORCED
# A pattern's active features are _ACTIVE[pattern, : _ACTIVE_COUNT[pattern]].
_ACTIVE = np.argsort(-network_features(), kind="stable").astype(np.uint8)
_ACTIVE_COUNT = network_features().sum(axis=1).astype(np.uint8)


class Bags(NamedTuple):
    """Lists of row numbers, end to end: a sparse matrix of 0 and 1."""

    rows: Array
    starts: Array  # of each list, and then the end of the last

    def __matmul__(self, table: torch.Tensor) -> torch.Tensor:
        rows, starts = (torch.as_tensor(array, device=table.device) for array in self)
        return torch.nn.functional.embedding_bag(
            rows, table.contiguous(), starts, mode="sum", include_last_offset=True
        )

    def transposed(self, columns: int) -> "Bags":
        turned = Bags(np.empty_like(self.rows), np.zeros(columns + 1, np.int32))
        _transpose(self, turned)
        return turned


def active_inputs(patterns: Array, forced: Array) -> Bags:
    """Each example's inputs that are 1, for patterns (n, 9) and forced boards (n,)."""
    inputs = np.empty(len(forced) * (10 * int(_ACTIVE_COUNT.max()) + 1), np.int32)
    starts = np.zeros(len(forced) + 1, np.int32)
    _list_inputs(_ACTIVE, _ACTIVE_COUNT, patterns, forced, inputs, starts)
    return Bags(inputs[: starts[-1]], starts)


@kernel
def _list_inputs(
    active: Array, counts: Array, patterns: Array, forced: Array, inputs: Array, starts: Array
) -> None:
    written = 0
    for example in range(len(forced)):
        for board in range(9):
            pattern = patterns[example, board]
            for feature in active[pattern, : counts[pattern]]:
                inputs[written] = board * NETWORK_FEATURES + feature
                written += 1
                if board == forced[example]:
                    inputs[written] = _FIRST_FORCED + inputs[written - 1]
                    written += 1
        inputs[written] = _FIRST_TURN + forced[example]
        written += 1
        starts[example + 1] = written


@kernel
def _transpose(bags: Bags, turned: Bags) -> None:
    """A counting sort, filled from the back so that each list's end becomes its start."""
    for row in bags.rows:
        turned.starts[row] += 1
    for row in range(1, len(turned.starts)):
        turned.starts[row] += turned.starts[row - 1]
    for bag in range(len(bags.starts) - 2, -1, -1):
        for row in bags.rows[bags.starts[bag] : bags.starts[bag + 1]]:
            turned.starts[row] -= 1
            turned.rows[turned.starts[row]] = bag
