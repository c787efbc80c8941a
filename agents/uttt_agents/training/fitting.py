"""Fitting the champion's value network to self-play examples, in torch."""

import numpy as np
import torch

from uttt_agents.search import network as net
from uttt_agents.search.patterns import pattern_features, pattern_symmetries
from uttt_agents.training.hardware import fast_arithmetic
from uttt_env import symmetry
from uttt_env.engine.jit import Array
from uttt_env.engine.state import ANY_BOARD

BATCH = 2048
_BOARD_SOURCES = symmetry.sources(3).astype(np.int64)
_FORCED_BECOMES = np.column_stack([_BOARD_SOURCES.argsort(), np.full(symmetry.COUNT, ANY_BOARD)])
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")


def random_weights(width: int, seed: int) -> dict[str, Array]:
    generator = np.random.default_rng(seed)
    spreads = {"boards": 0.05, "turn": 0.05, "output": 0.03, "bias": 0.0}
    weights = {
        name: generator.normal(0, spreads[name], shape).astype(np.float32)
        for name, shape in net.shapes(width).items()
    }
    weights["turn"] += 0.2  # most units start where their gradient is not zero
    return weights


def turn_examples(patterns: Array, forced: Array, symmetries: Array) -> tuple[Array, Array]:
    """Patterns (n, 9) and forced boards (n,), each under its own symmetry."""
    boards = np.take_along_axis(patterns, _BOARD_SOURCES[symmetries], axis=1)
    return pattern_symmetries()[symmetries[:, None], boards], _FORCED_BECOMES[symmetries, forced]


class Learner:
    """The network of `search.network` in floats, with its optimiser."""

    def __init__(self, weights: dict[str, Array], device: str = "cpu") -> None:
        self.width = weights["turn"].shape[1]
        self._device = device
        self._weights = {
            name: torch.tensor(array, device=device, requires_grad=True)
            for name, array in weights.items()
        }
        self._features = torch.tensor(pattern_features(), device=device)
        self._optimiser = torch.optim.AdamW(self._weights.values(), weight_decay=0.01, fused=True)

    def weights(self) -> dict[str, Array]:
        return {name: w.detach().cpu().numpy().copy() for name, w in self._weights.items()}

    def logits(self, patterns: Array, forced: Array) -> torch.Tensor:
        """Values before the tanh, for patterns (n, 9) and forced boards (n,)."""
        weights = self._weights
        indices = torch.as_tensor(patterns, dtype=torch.long, device=self._device)
        turn = torch.as_tensor(forced, dtype=torch.long, device=self._device)
        inputs = torch.cat(
            [
                torch.embedding(self._features, indices).flatten(1),
                torch.nn.functional.one_hot(turn, net.TURNS).float(),
            ],
            dim=1,
        )
        levels = inputs @ torch.cat([weights["boards"].flatten(0, 1), weights["turn"]])
        clipped = torch.nn.functional.hardtanh(levels, 0, 1)
        outputs = torch.addmm(weights["bias"], clipped * clipped, weights["output"].T)
        return outputs.gather(1, turn[:, None])[:, 0]

    def fit(self, examples: Array, steps: int, rate: float, rng: np.random.Generator) -> float:
        """Take `steps` steps on random examples under random symmetries; the mean loss."""
        self._optimiser.param_groups[0]["lr"] = rate
        total = 0.0
        for _ in range(steps):
            batch = examples.take(rng.integers(len(examples), size=BATCH))
            turned = rng.integers(symmetry.COUNT, size=BATCH)
            patterns, forced = turn_examples(batch["patterns"], batch["forced"], turned)
            with fast_arithmetic(self._device):
                logits = self.logits(patterns, forced).float()
            chances = torch.as_tensor((batch["target"] + 1) / 2, device=self._device)
            loss = torch.nn.functional.binary_cross_entropy_with_logits(2 * logits, chances)
            self._optimiser.zero_grad()
            torch.autograd.backward(loss)
            self._optimiser.step()
            self._keep_within_integer_range()
            total += loss.item()
        return total / steps

    def optimiser_arrays(self) -> dict[str, Array]:
        return {
            f"{name}.{moment}": value.cpu().numpy()
            for name, weight in self._weights.items()
            for moment, value in self._optimiser.state[weight].items()
        }

    def restore_optimiser(self, arrays: dict[str, Array]) -> None:
        for name, weight in self._weights.items():
            shapes = dict(zip(_MOMENTS, [(), weight.shape, weight.shape], strict=True))
            if all(np.shape(arrays.get(f"{name}.{m}", [])) == s for m, s in shapes.items()):
                self._optimiser.state[weight] = {
                    moment: torch.tensor(arrays[f"{name}.{moment}"]).float().to(self._device)
                    for moment in _MOMENTS
                }

    def _keep_within_integer_range(self) -> None:
        with torch.no_grad():
            for name in ("boards", "turn"):
                self._weights[name].clamp_(-net.LARGEST_INPUT_WEIGHT, net.LARGEST_INPUT_WEIGHT)
            self._weights["output"].clamp_(-net.LARGEST_OUTPUT_WEIGHT, net.LARGEST_OUTPUT_WEIGHT)
