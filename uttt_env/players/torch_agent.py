"""A torch module as an agent. Only code that was handed one imports this, and with it torch."""

import copy
from typing import Any

import torch
from torch import nn

from uttt_env.arrays import Array
from uttt_env.players.network_agent import NetworkAgent
from uttt_env.players.torch_modules import as_input, call_network, copy_module, evaluating


class TorchAgent(NetworkAgent):
    """Runs `module` where its weights are, in evaluation mode."""

    def __init__(self, module: nn.Module, name: str | None = None) -> None:
        self.module = module
        self.name = name or type(module).__name__

    def outputs(self, planes: Array) -> list[Array]:
        with evaluating(self.module), torch.no_grad():
            tensors = call_network(self.module, as_input(self.module, planes), self.name)
        return [tensor.detach().cpu().numpy() for tensor in tensors]

    def __deepcopy__(self, memo: dict[int, Any]) -> "TorchAgent":
        clone = copy.copy(self)
        clone.module = copy_module(self.module, memo)
        return clone
