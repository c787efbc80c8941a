"""The champion's two layers in torch: plainly, and with compiled kernels for speed on a CPU.

The kernels have a backward pass by hand. With torch's own,
`uttt selfplay --minutes 0.7 --threads 2` learns from 0.68 times as many positions (the median of
three seeds).
"""

from typing import Any

import numpy as np
import torch

from uttt_agents.training.champion.sparse import Bags
from uttt_env.arrays import Array
from uttt_env.engine.jit import kernel

_UNITS_AT_A_TIME = 64  # their weights and levels then stay in the processor's cache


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
