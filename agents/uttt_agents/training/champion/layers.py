"""The champion's two layers in torch, on sparse inputs of which about one in sixteen is 1.

On a CPU, kernels with a hand-written backward pass replace autograd, which is slower there.
"""

from typing import Any, NamedTuple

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
_UNITS_AT_A_TIME = 64  # their weights and levels then stay in the processor's cache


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


def plain_layers(
    inputs: Bags, forced: Array, first: torch.Tensor, output: torch.Tensor
) -> torch.Tensor:
    """Each example's logit without its bias, for weights (inputs, width) and (TURNS, width)."""
    clipped = torch.nn.functional.hardtanh(inputs @ first, 0, 1)
    return (clipped.square() * output[forced]).sum(dim=1)


class CompiledLayers(torch.autograd.Function):
    """`apply` is `plain_layers` for tensors on the CPU."""

    @staticmethod
    def forward(
        context: Any, inputs: Bags, forced: Array, first: torch.Tensor, output: torch.Tensor
    ) -> torch.Tensor:
        levels = [inputs @ part for part in _in_parts(first)]
        outputs = [part.contiguous() for part in _in_parts(output)]
        terms = torch.zeros_like(levels[0])
        for part, weights in zip(levels, outputs, strict=True):
            _add_terms(part.numpy(), weights.numpy(), forced, terms.numpy())
        context.saved = inputs, len(first), forced, levels, outputs
        return terms.sum(dim=1)

    @staticmethod
    def backward(context: Any, slopes: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        inputs, input_count, forced, levels, outputs = context.saved
        del context.saved  # the levels are about to be overwritten
        by_input, first, output = inputs.transposed(input_count), [], []
        for part, weights in zip(levels, outputs, strict=True):
            output.append(torch.zeros_like(weights))
            _differentiate(
                part.numpy(), weights.numpy(), forced, slopes.numpy(), output[-1].numpy()
            )
            first.append(by_input @ part)
        return None, None, torch.cat(first, dim=1), torch.cat(output, dim=1)


def _in_parts(weights: torch.Tensor) -> tuple[torch.Tensor, ...]:
    return torch.split(weights.detach(), _UNITS_AT_A_TIME, dim=1)


@kernel
def _add_terms(levels: Array, output: Array, forced: Array, terms: Array) -> None:
    for example in range(len(levels)):
        row, weights, sums = levels[example], output[forced[example]], terms[example]
        for unit in range(len(row)):
            clipped = min(max(row[unit], np.float32(0)), np.float32(1))
            sums[unit] += clipped * clipped * weights[unit]


@kernel
def _differentiate(
    levels: Array, output: Array, forced: Array, slopes: Array, output_gradient: Array
) -> None:
    """Replace `levels` by their gradient, and add up that of `output`."""
    for example in range(len(levels)):
        row, slope = levels[example], slopes[example]
        weights, gradient = output[forced[example]], output_gradient[forced[example]]
        for unit in range(len(row)):
            clipped = min(max(row[unit], np.float32(0)), np.float32(1))
            gradient[unit] += slope * clipped * clipped
            rise = clipped + clipped if clipped < 1 else np.float32(0)
            row[unit] = slope * weights[unit] * rise
