"""A torch module as an agent. Only code that was handed one imports this, and with it torch."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from uttt_env.arrays import Array
from uttt_env.errors import AgentError
from uttt_env.players.network_agent import NetworkAgent
from uttt_env.support.threads import lock_for


class TorchAgent(NetworkAgent):
    """Runs `module` where its weights are, in evaluation mode."""

    def __init__(self, module: nn.Module, name: str | None = None) -> None:
        self.module = module
        self.name = name or type(module).__name__

    def outputs(self, planes: Array) -> list[Array]:
        with evaluating(self.module), torch.no_grad():
            tensors = call_network(self.module, as_input(self.module, planes), self.name)
        return [tensor.float().cpu().numpy() for tensor in tensors]


def as_input(module: nn.Module, planes: Array) -> torch.Tensor:
    """`planes` on the module's device and of its weights' type."""
    tensors = itertools.chain(module.parameters(), module.buffers())
    like = next(filter(torch.is_floating_point, tensors), torch.empty(0))
    return torch.as_tensor(planes).to(like.device).to(like.dtype)


def call_network(module: nn.Module, planes: torch.Tensor, name: str) -> list[torch.Tensor]:
    try:
        returned: Any = module(planes)
    except (RuntimeError, TypeError) as error:  # how torch reports a shape or a signature
        reason = str(error).strip().partition("\n")[0]
        raise AgentError(
            f"agent {name!r} failed on planes of shape {tuple(planes.shape)}: {reason}"
        ) from error
    parts = returned if isinstance(returned, tuple | list) else [returned]
    tensors = [part for part in parts if part is not None]
    for tensor in tensors:
        if not isinstance(tensor, torch.Tensor):
            raise AgentError(f"agent {name!r} returned a {type(tensor).__name__}, not a tensor")
    return tensors


@contextlib.contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Evaluation mode for a block, after which each part is in the mode that it was in."""
    with lock_for(module):
        modes = [(part, part.training) for part in module.modules()]
        if any(training for _, training in modes):
            module.eval()
        try:
            yield
        finally:
            for part, training in modes:
                if training:
                    part.training = True
