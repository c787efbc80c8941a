"""Fitting the champion's value network to self-play examples, in torch."""

from collections.abc import Callable

import numpy as np
import torch

from uttt_agents.champion import network as net
from uttt_agents.networks.patterns import MARK_COUNTS, network_features, pattern_symmetries
from uttt_agents.training.champion.layers import CompiledLayers, active_inputs, plain_layers
from uttt_env import symmetry
from uttt_env.arrays import Array
from uttt_env.engine.state import ANY_BOARD
from uttt_env.engine.symmetries import CELL_SOURCES

BATCH = 4096
_BOARD_SOURCES = CELL_SOURCES.astype(np.int64)
_FORCED_BECOMES = np.column_stack([_BOARD_SOURCES.argsort(), np.full(symmetry.COUNT, ANY_BOARD)])
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")
_BY_FEATURE = ("boards", "forced")
_WARM_UP_STEPS = 50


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
