"""Muon with a decaying learning rate and a stored state."""

from collections.abc import Iterator, Mapping

import torch
from torch import Tensor, nn

from uttt_agents.loading.state_dicts import Tensors, part_of
from uttt_agents.networks.muon import Muon, parameter_groups
from uttt_agents.training.hyperparameters import NetworkHyperparameters
from uttt_env.errors import FileError

_LAST_RATE = 0.01  # the final learning rate, as a fraction of the first


class ScheduledMuon(Muon):
    """Steps a learner's "network" and any "critic". Checkpoints number them in that order."""

    def __init__(self, parts: Mapping[str, nn.Module], tuning: NetworkHyperparameters) -> None:
        self._first_rate, self._decay_share = tuning.learning_rate, tuning.decay_share
        groups = [
            group
            for name, module in parts.items()
            for group in parameter_groups(module, tuning.critic_speed if name == "critic" else 1)
        ]
        self._weights: list[Tensor] = [each for group in groups for each in group["params"]]
        self._frozen_at_first = {each for each in self._weights if not each.requires_grad}
        super().__init__(groups, 0.0, tuning.momentum, tuning.weight_decay, tuning.muon_rows)

    def take_gradients_of(self, loss: Tensor) -> None:
        trained = [each for each in self._weights if each.requires_grad]
        gradients = torch.autograd.grad(loss, trained, materialize_grads=True)
        for weights, gradient in zip(trained, gradients, strict=True):
            weights.grad = _laid_out_like(weights, gradient)

    def step_at(self, progress: float) -> None:
        left = (1 - progress) / self._decay_share if self._decay_share else 1
        for group in self.param_groups:
            group["lr"] = self._first_rate * min(1, left + _LAST_RATE)
        self.step()
        self.zero_grad()

    def stored_state(self) -> Tensors:
        return {
            f"{name}.{key}": each
            for name, weights in self._numbered()
            for key, each in self.state[weights].items()
        }

    def restore(self, tensors: Tensors) -> None:
        for name, weights in self._numbered():
            stored = part_of(tensors, name).items()
            self.state[weights] = {key: _restored(weights, key, each) for key, each in stored}

    def _numbered(self) -> Iterator[tuple[str, Tensor]]:
        """The weights by their names in a checkpoint, such as "muon.0". Frozen ones come last."""
        for method in "muon", "adam":
            groups = (group for group in self.param_groups if group["method"] == method)
            listed = (each for group in groups for each in group["params"])
            for index, weights in enumerate(sorted(listed, key=self._frozen_at_first.__contains__)):
                yield f"{method}.{index}", weights


def _laid_out_like(weights: Tensor, values: Tensor) -> Tensor:
    """Fused Adam ignores strides, so gradients must have the memory layout of their weights."""
    same = values.stride() == weights.stride()
    return values if same else torch.empty_like(weights).copy_(values)


def _restored(weights: Tensor, key: str, stored: Tensor) -> Tensor:
    """One entry of an optimiser's state. Fused Adam checks neither its size nor its type."""
    if stored.shape != (() if key == "step" else weights.shape):
        raise FileError(f"the optimiser's {key} has the shape {tuple(stored.shape)}")
    return stored.to(weights) if key == "step" else _laid_out_like(weights, stored.to(weights))
