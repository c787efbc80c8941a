"""Muon for the matrices of hidden layers and Adam for the rest, with a decaying learning rate."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from uttt_agents.storage.tensors import Tensors, part_of
from uttt_agents.training.hyperparameters import NetworkHyperparameters
from uttt_agents.training.network.muon import Muon
from uttt_env.errors import FileError

_ADAMS_SHARE = 0.3  # Adam's learning rate, as a fraction of Muon's
_LAST_RATE = 0.01  # the final learning rate, as a fraction of the first


class Optimiser:
    """Steps a learner's "network" and any "critic". Checkpoints number them in that order."""

    def __init__(self, parts: Mapping[str, nn.Module], tuning: NetworkHyperparameters) -> None:
        self._first_rate, self._decay_share = tuning.learning_rate, tuning.decay_share
        self.parameters, self._weights = list[Tensor](), list[Tensor]()
        muons, adams = [], []
        for name, module in parts.items():
            layers = {id(part.weight) for part in module.modules() if _is_layer(part)}
            matrices, rest = list[Tensor](), list[Tensor]()
            for parameter in (each for each in module.parameters() if each.requires_grad):
                # Autograd does not track `data`, so one worker can step during another's pass.
                weights = parameter.data
                is_matrix = id(parameter) in layers and min(weights.flatten(1).shape) > 2
                (matrices if is_matrix else rest).append(weights)
                self.parameters.append(parameter)
                self._weights.append(weights)
            share = tuning.critic_speed if name == "critic" else 1
            muons.append({"params": matrices, "share": share})
            adams.append({"params": rest, "share": share * _ADAMS_SHARE})
        self._kinds = {
            "muon": Muon(muons, tuning.momentum, tuning.weight_decay, tuning.muon_rows),
            "adam": torch.optim.Adam(adams, betas=(0.9, 0.99), fused=True),
        }

    def step(self, gradients: Sequence[Tensor], progress: float) -> None:
        left = (1 - progress) / self._decay_share if self._decay_share else 1
        rate = self._first_rate * min(1, left + _LAST_RATE)
        for weights, parameter, gradient in zip(
            self._weights, self.parameters, gradients, strict=True
        ):
            weights.data = parameter.data  # a module may assign to it, as a max-norm limit does
            weights.grad = _laid_out_like(weights, gradient)
        for optimiser in self._kinds.values():
            for group in optimiser.param_groups:
                group["lr"] = rate * group["share"]
            optimiser.step()

    def state(self) -> Tensors:
        return {
            f"{name}.{index}.{key}": each
            for name, optimiser in self._kinds.items()
            for index, state in optimiser.state_dict()["state"].items()
            for key, each in state.items()
        }

    def restore(self, tensors: Tensors) -> None:
        for name, optimiser in self._kinds.items():
            stepped = (each for group in optimiser.param_groups for each in group["params"])
            for index, weights in enumerate(stepped):
                optimiser.state[weights] = {
                    key: _restored(weights, key, stored)
                    for key, stored in part_of(tensors, f"{name}.{index}").items()
                }


def _is_layer(part: nn.Module) -> bool:
    kinds = nn.Linear, nn.Conv1d, nn.Conv2d
    scripted_kind = getattr(part, "original_name", None)
    return isinstance(part, kinds) or any(kind.__name__ == scripted_kind for kind in kinds)


def _laid_out_like(weights: Tensor, values: Tensor) -> Tensor:
    """Fused Adam ignores strides, so gradients must have the memory layout of their weights."""
    same = values.stride() == weights.stride()
    return values if same else torch.empty_like(weights).copy_(values)


def _restored(weights: Tensor, key: str, stored: Tensor) -> Tensor:
    """One entry of an optimiser's state. Fused Adam checks neither its size nor its type."""
    if stored.shape != (() if key == "step" else weights.shape):
        raise FileError(f"the optimiser's {key} has the shape {tuple(stored.shape)}")
    return stored.to(weights) if key == "step" else _laid_out_like(weights, stored.to(weights))
