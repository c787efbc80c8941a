"""Muon (Jordan and others, 2024): momentum, made orthogonal before each step.

`torch.optim.Muon` computes in bf16, which most CPUs emulate, and takes no convolutions.
"""

import itertools
import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

_ITERATIONS = 5
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.775, 2.0315  # these push every singular value towards 1
_ADAMS_SHARE = 0.3  # Adam's learning rate, as a fraction of Muon's
_ADAM = {"beta1": 0.9, "beta2": 0.99, "eps": 1e-8, "weight_decay": 0, "amsgrad": False}

Group = dict[str, Any]


def parameter_groups(module: nn.Module, speed: float = 1) -> list[Group]:
    """The matrices of hidden layers, for Muon, and the other weights, for Adam.

    Each group has a share of the learning rate, because SB3 gives all groups the same rate.
    Frozen weights are included, so that they learn once they are thawed.
    """
    layers = {id(part.weight) for part in module.modules() if _is_layer(part)}
    matrices, rest = list[Tensor](), list[Tensor]()
    for weights in module.parameters():
        is_matrix = id(weights) in layers and min(weights.flatten(1).shape) > 2
        (matrices if is_matrix else rest).append(weights)
    return [
        {"params": matrices, "method": "muon", "share": speed},
        {"params": rest, "method": "adam", "share": speed * _ADAMS_SHARE},
    ]


class Muon(torch.optim.Optimizer):
    """Steps the `parameter_groups` of one or more modules, each by its own method.

    A group's "lr" may be a tensor, which a CUDA graph needs.
    """

    def __init__(
        self,
        groups: list[Group],
        lr: float,
        momentum: float = 0.9,
        weight_decay: float = 0.03,
        rows: int = 64,
    ) -> None:
        defaults = {"lr": lr, "momentum": momentum, "weight_decay": weight_decay, "rows": rows}
        super().__init__(groups, defaults)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(_with_frozen_weights(state_dict, self.param_groups))
        for weights, state in self.state.items():
            if "step" in state:  # torch leaves it on the CPU, where fused Adam on a GPU refuses it
                state["step"] = state["step"].to(weights.device)

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            used = [weights for weights in group["params"] if weights.grad is not None]
            method = self._muon if group["method"] == "muon" else self._adam
            method(used, group["lr"] * group["share"], group)

    def _muon(self, matrices: list[Any], rate: float | Tensor, group: Group) -> None:
        """Steps all matrices of one shape together."""
        for weights in matrices:
            if not self.state[weights]:
                self.state[weights]["mean"] = torch.zeros_like(weights)
        for shape in dict.fromkeys(weights.shape for weights in matrices):
            alike = [weights for weights in matrices if weights.shape == shape]
            means, gradients = [self.state[w]["mean"] for w in alike], [w.grad for w in alike]
            torch._foreach_lerp_(means, gradients, 1 - group["momentum"])
            ahead = torch.stack(torch._foreach_lerp(gradients, means, group["momentum"])).flatten(2)
            scale = max(1, ahead.shape[1] / ahead.shape[2]) ** 0.5
            steps = (_orthogonal(ahead, group["rows"]) * (rate * scale)).contiguous()
            torch._foreach_mul_(alike, 1 - rate * group["weight_decay"])
            torch._foreach_sub_(alike, steps.view(-1, *shape).unbind())

    def _adam(self, rest: list[Any], rate: float | Tensor, _group: Group) -> None:
        for weights in rest:
            if not self.state[weights]:
                self.state[weights] = {
                    "step": torch.zeros((), device=weights.device),
                    "exp_avg": torch.zeros_like(weights),
                    "exp_avg_sq": torch.zeros_like(weights),
                }
        means, squares, steps = (
            [self.state[weights][key] for weights in rest]
            for key in ("exp_avg", "exp_avg_sq", "step")
        )
        gradients = [weights.grad for weights in rest]
        options: dict[str, Any] = _ADAM | {"lr": rate, "fused": True, "maximize": False}
        adam(rest, gradients, means, squares, [], steps, **options)


def _with_frozen_weights(stored: dict[str, Any], groups: list[Group]) -> dict[str, Any]:
    """Release 0.4 left frozen weights out of the groups. They get new numbers, and so no state.

    If it cannot be told which were frozen, the whole group starts without momentum.
    """
    unused, whole = itertools.count(-1, -1), []
    for old, group in zip(stored["param_groups"], groups, strict=True):
        numbers, trained = old["params"], [each.requires_grad for each in group["params"]]
        if len(numbers) < len(trained):
            known = iter(numbers) if len(numbers) == sum(trained) else unused
            numbers = [next(known if is_trained else unused) for is_trained in trained]
        whole.append(old | {"params": numbers})
    used = {number for group in whole for number in group["params"]}
    state = {number: each for number, each in stored["state"].items() if number in used}
    return {"state": state, "param_groups": whole}


def _is_layer(part: nn.Module) -> bool:
    kinds = nn.Linear, nn.Conv1d, nn.Conv2d
    scripted_kind = getattr(part, "original_name", None)
    return isinstance(part, kinds) or any(kind.__name__ == scripted_kind for kind in kinds)


def _orthogonal(matrices: Tensor, rows: int) -> Tensor:
    """Approximately the nearest orthogonal matrices, by Newton-Schulz iteration, `rows` at a time.

    The cost grows with the square of the rows: a whole dense layer can cost more than a minibatch.
    """
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT, rows).mT
    if matrices.shape[1] > rows:
        parts = matrices.tensor_split(math.ceil(matrices.shape[1] / rows), dim=1)
        return torch.cat([_orthogonal(part, rows) for part in parts], dim=1)
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(_ITERATIONS):
        square = torch.bmm(matrices, matrices.mT)
        powers = torch.baddbmm(square, square, square, beta=_CUBIC, alpha=_QUINTIC)
        matrices = torch.baddbmm(matrices, powers, matrices, beta=_LINEAR)
    return matrices
