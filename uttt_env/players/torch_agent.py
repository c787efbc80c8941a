"""Torch modules as agents, and calling, switching and copying them in all their usual forms.

Only code that was handed a module imports this, and with it torch.
"""

import contextlib
import copy
import itertools
from collections.abc import Iterator
from typing import Any, TypeVar

import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel

from uttt_env.arrays import Array
from uttt_env.errors import AgentError, first_line
from uttt_env.games import Games
from uttt_env.players.agent import Batch
from uttt_env.players.network_agent import NetworkAgent, policy_first
from uttt_env.support.threads import lock_for

Module = TypeVar("Module", bound=nn.Module)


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


def unwrapped(module: nn.Module) -> nn.Module:
    """The module inside the data-parallel wrappers, `AveragedModel` and `torch.compile`."""
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel | AveragedModel):
        return unwrapped(module.module)
    compiled = dict(module.named_children()).get("_orig_mod")
    return module if compiled is None else unwrapped(compiled)


def as_input(module: nn.Module, planes: Array) -> torch.Tensor:
    """`planes` on the module's device and of its weights' type."""
    tensors = itertools.chain(module.parameters(), module.buffers())
    like = next((each for each in tensors if each.is_floating_point()), torch.empty(0))
    return torch.as_tensor(planes).to(like.device).to(like.dtype)


def sample_input(module: nn.Module, count: int, opening: int = 4) -> torch.Tensor:
    return as_input(module, Games(count, random_opening=opening, seed=0).observe()[0])


def call_network(
    module: nn.Module, planes: torch.Tensor, name: str, unwrap: bool = True
) -> list[torch.Tensor]:
    """The module's outputs, as float32. The module may modify `planes`."""
    try:
        returned: Any = (unwrapped(module) if unwrap else module)(planes)
    except (RuntimeError, TypeError) as error:  # how torch reports a shape or a signature
        raise AgentError(
            f"agent {name!r} failed on planes of shape {tuple(planes.shape)}: {first_line(error)}"
        ) from error
    parts = returned if isinstance(returned, tuple | list) else [returned]
    if hasattr(returned, "_fields"):
        parts = [returned[index] for index in policy_first(returned._fields)]
    tensors = [part for part in parts if part is not None]
    for tensor in tensors:
        if not isinstance(tensor, torch.Tensor):
            raise AgentError(f"agent {name!r} returned a {type(tensor).__name__}, not a tensor")
    return [tensor.float() for tensor in tensors]


def set_training(module: nn.Module, training: bool) -> None:
    try:
        module.train(training)
    except NotImplementedError:  # some part comes from `torch.export`, which has fixed its mode
        for part in module.modules():
            part.training = training


@contextlib.contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Evaluation mode for a block, after which each part is in the mode that it was in."""
    with lock_for(module):
        # A frozen TorchScript module has no mode.
        in_training = [part for part in module.modules() if getattr(part, "training", False)]
        if in_training:
            set_training(module, False)
        try:
            yield
        finally:
            for part in in_training:
                part.training = True


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Torch's threads wait by spinning, so beside other work several are far slower than one."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def copy_module(module: Module, memo: dict[int, Any]) -> Module:
    """`copy.deepcopy`, which alone refuses computed tensors such as the old `weight_norm`'s."""
    for part in module.modules():
        for value in vars(part).values():
            if isinstance(value, torch.Tensor) and not value.is_leaf:
                memo.setdefault(id(value), value.detach().clone())
    return copy.deepcopy(module, memo)


def try_network(network: nn.Module, name: str) -> int:
    """Refuse one that cannot be trained. Returns how many values it gives a position: 0, 1 or 81.

    Afterwards its weights are float32, and its lazy layers are filled.
    """
    if next(network.parameters(), None) is None:
        raise AgentError(f"the network {name} has no weights to train")
    batch = Batch.of(Games(3, random_opening=4, seed=0))
    values = TorchAgent(network.float(), name).checked_outputs(batch)[1]
    return 0 if values is None else int(values.shape[1])
