"""Calling, switching and copying torch modules, in all the forms in which people have them."""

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
from uttt_env.players.outputs import policy_first
from uttt_env.support.threads import lock_for

Module = TypeVar("Module", bound=nn.Module)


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


def call_network(module: nn.Module, planes: torch.Tensor, name: str) -> list[torch.Tensor]:
    """Its outputs, as float32. It may change `planes`."""
    try:
        returned: Any = unwrapped(module)(planes)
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
