"""Fitting the champion's value network to self-play examples, in torch.

About one input in sixteen is 1, so the inputs are sparse. On a CPU, kernels with a hand-written
backward pass replace autograd, which is slower there.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from uttt_agents.champion import network as net
from uttt_agents.networks.patterns import (
    MARK_COUNTS,
    NETWORK_FEATURES,
    network_features,
    pattern_symmetries,
)
from uttt_env import symmetry
from uttt_env.arrays import Array
from uttt_env.engine.jit import kernel
from uttt_env.engine.state import ANY_BOARD
from uttt_env.engine.symmetries import CELL_SOURCES

BATCH = 4096
_BOARD_SOURCES = CELL_SOURCES.astype(np.int64)
_FORCED_BECOMES = np.column_stack([_BOARD_SOURCES.argsort(), np.full(symmetry.COUNT, ANY_BOARD)])
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")
_BY_FEATURE = ("boards", "forced")
_WARM_UP_STEPS = 50
# Inputs in order: each board's features, the same for each board when it is forced, the turn.
_FIRST_FORCED = 9 * NETWORK_FEATURES
_FIRST_TURN = 2 * _FIRST_FORCED
# A pattern's active features are _ACTIVE[pattern, : _ACTIVE_COUNT[pattern]].
_ACTIVE = np.argsort(-network_features(), kind="stable").astype(np.uint8)
_ACTIVE_COUNT = network_features().sum(axis=1).astype(np.uint8)
_UNITS_AT_A_TIME = 64  # their weights and levels then stay in the processor's cache


def turn_examples(patterns: Array, forced: Array, symmetries: Array) -> tuple[Array, Array]:
    """Patterns (n, 9) and forced boards (n,), each under its own symmetry."""
    boards = np.take_along_axis(patterns, _BOARD_SOURCES[symmetries], axis=1)
    return pattern_symmetries()[symmetries[:, None], boards], _FORCED_BECOMES[symmetries, forced]


def _principal_axes() -> Array:
    """A rotation that decorrelates a board's features, along whose axes Adam learns far faster."""
    features = network_features().astype(np.float64)
    share = (
        1 / np.bincount(MARK_COUNTS)[MARK_COUNTS]
    )  # weighted as in games, where few boards are full
    return np.linalg.eigh(features.T * share @ features).eigenvectors.astype(np.float32)


class Fitter:
    """The network of `champion.network` in floats, with its optimiser."""

    def __init__(self, weights: dict[str, Array], device: str = "cpu") -> None:
        self.width = weights["turn"].shape[1]
        self._device = device
        axes = _principal_axes()
        self._axes = torch.tensor(axes, device=device)
        self._parameters = {
            name: torch.tensor(
                axes.T @ array if name in _BY_FEATURE else array, device=device, requires_grad=True
            )
            for name, array in weights.items()
        }
        self._optimiser = torch.optim.AdamW(
            self._parameters.values(), betas=(0.9, 0.99), weight_decay=0.01, fused=True
        )

    def weights(self) -> dict[str, Array]:
        return {
            name: weight.detach().cpu().numpy().clip(-net.LIMITS[name], net.LIMITS[name])
            for name, weight in self._weights().items()
        }

    def logits(self, patterns: Array, forced: Array) -> torch.Tensor:
        """Values before the tanh, for patterns (n, 9) and forced boards (n,)."""
        weights = self._weights()
        first = torch.cat([*(weights[name].flatten(0, 1) for name in _BY_FEATURE), weights["turn"]])
        layers: Callable[..., torch.Tensor] = CompiledLayers.apply if first.is_cpu else plain_layers
        forced = forced.astype(np.int64)
        logits = layers(active_inputs(patterns, forced), forced, first, weights["output"])
        return logits + weights["bias"][forced]

    def fit(self, examples: Array, steps: int, rate: float, rng: np.random.Generator) -> float:
        """Take `steps` steps on random examples under random symmetries; the mean loss."""
        total = 0.0
        for _ in range(steps):
            self._optimiser.param_groups[0]["lr"] = rate * self._warm_up_factor()
            batch = examples.take(rng.integers(len(examples), size=BATCH))
            turned = rng.integers(symmetry.COUNT, size=BATCH)
            logits = self.logits(*turn_examples(batch["patterns"], batch["forced"], turned))
            chances = torch.as_tensor((batch["target"] + 1) / 2, device=self._device)
            loss = torch.nn.functional.binary_cross_entropy_with_logits(2 * logits, chances)
            self._optimiser.zero_grad()
            torch.autograd.backward(loss)
            self._optimiser.step()
            with torch.no_grad():  # the other weights stay far within their limits
                self._parameters["output"].clamp_(-net.LIMITS["output"], net.LIMITS["output"])
            total += loss.item()
        return total / steps

    def optimiser_arrays(self) -> dict[str, Array]:
        return {
            f"{name}.{moment}": value.cpu().numpy()
            for name, parameter in self._parameters.items()
            for moment, value in self._optimiser.state[parameter].items()
        }

    def restore_optimiser(self, arrays: dict[str, Array]) -> None:
        for name, parameter in self._parameters.items():
            shapes = dict(zip(_MOMENTS, [(), parameter.shape, parameter.shape], strict=True))
            if all(np.shape(arrays.get(f"{name}.{m}", [])) == s for m, s in shapes.items()):
                self._optimiser.state[parameter] = {
                    moment: torch.tensor(arrays[f"{name}.{moment}"]).float().to(self._device)
                    for moment in _MOMENTS
                }

    def _warm_up_factor(self) -> float:
        """Adam's first steps are large, and would spoil good weights."""
        taken = self._optimiser.state[self._parameters["boards"]].get("step", 0)
        return min(1, (1 + int(taken)) / _WARM_UP_STEPS)

    def _weights(self) -> dict[str, torch.Tensor]:
        return {
            name: self._axes @ parameter if name in _BY_FEATURE else parameter
            for name, parameter in self._parameters.items()
        }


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
