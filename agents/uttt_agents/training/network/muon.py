"""Muon (Jordan and others, 2024): momentum, made orthogonal before each step.

`torch.optim.Muon` computes in bf16, which most CPUs emulate, and takes no convolutions.
"""

import math
from typing import Any

import torch
from torch import Tensor

_ITERATIONS = 5
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.775, 2.0315  # these push every singular value towards 1


class Muon(torch.optim.Optimizer):
    def __init__(
        self, groups: list[dict[str, Any]], momentum: float, weight_decay: float, rows: int
    ) -> None:
        defaults = {"lr": 0.0, "momentum": momentum, "weight_decay": weight_decay, "rows": rows}
        super().__init__(groups, defaults)

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group, weights in ((g, each) for g in self.param_groups for each in g["params"]):
            state = self.state[weights]
            if not state:
                state["mean"] = torch.zeros_like(weights)
            mean = state["mean"].lerp_(weights.grad, 1 - group["momentum"])
            ahead = weights.grad.lerp(mean, group["momentum"]).flatten(1)
            direction = _orthogonal(ahead, group["rows"])
            scale = max(1, direction.shape[0] / direction.shape[1]) ** 0.5
            weights.mul_(1 - group["lr"] * group["weight_decay"])
            weights.add_(direction.reshape(weights.shape), alpha=-group["lr"] * scale)


def _orthogonal(matrix: Tensor, rows: int) -> Tensor:
    """Approximately the nearest orthogonal matrix, by Newton-Schulz iteration, `rows` at a time.

    The cost grows with the square of the rows: a whole dense layer can cost more than a minibatch.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T, rows).T
    if len(matrix) > rows:
        parts = matrix.tensor_split(math.ceil(len(matrix) / rows))
        return torch.cat([_orthogonal(part, rows) for part in parts])
    matrix = matrix / (torch.linalg.norm(matrix) + 1e-12)
    for _ in range(_ITERATIONS):
        square = matrix @ matrix.T
        powers = torch.addmm(square, square, square, beta=_CUBIC, alpha=_QUINTIC)
        matrix = torch.addmm(matrix, powers, matrix, beta=_LINEAR)
    return matrix
