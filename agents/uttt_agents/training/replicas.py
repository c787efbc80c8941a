"""Each worker's own module around the shared weights."""

import contextlib

import torch
from torch import Tensor, nn

from uttt_env.games import Games
from uttt_env.players.torch_modules import as_input, copy_module

_WIDE = 16  # channels


def replicas(network: nn.Module, count: int) -> list[nn.Module]:
    """Modules around the same weights, each with a training mode of its own, if that can be."""
    shared = [*network.parameters(), *network.buffers()]
    with contextlib.suppress(Exception):  # a user's module may hold anything
        copies = [copy_module(network, {id(each): each for each in shared}) for _ in range(count)]
        # TorchScript copies its weights regardless.
        if list(map(id, copies[0].parameters())) == list(map(id, network.parameters())):
            return [_with_channels_last(each) for each in copies]
    return []


def _with_channels_last(replica: nn.Module) -> nn.Module:
    """Wide convolutions are faster in that layout. Hooks leave the user's weights as they are.

    A narrow one is taken for a head, whose output may meet a `view`, which needs the usual layout.
    """
    convolutions = [part for part in replica.modules() if isinstance(part, nn.Conv2d)]
    wide = [each for each in convolutions if each.out_channels >= _WIDE and each.stride == (1, 1)]
    if all(each.kernel_size == (1, 1) for each in wide):
        return replica
    hooks = [each.register_forward_pre_hook(_to_channels_last) for each in wide]
    hooks += [each.register_forward_hook(_to_usual) for each in convolutions if each not in wide]
    try:
        with torch.no_grad():
            replica.eval()(as_input(replica, Games(2, seed=0).observe()[0]))
    except Exception:  # a `view` of a wide output
        for hook in hooks:
            hook.remove()
    return replica


def _to_channels_last(_layer: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    return inputs[0].contiguous(memory_format=torch.channels_last)


def _to_usual(_layer: nn.Module, _inputs: object, output: Tensor) -> Tensor:
    return output.contiguous()
