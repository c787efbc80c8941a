"""A faster memory layout for the convolutions of a user's network."""

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from uttt_env.players.torch_agent import evaluating, sample_input

_WIDE = 16  # channels


@contextlib.contextmanager
def channels_last(network: nn.Module) -> Iterator[None]:
    """Wide convolutions are faster in that layout. Hooks leave the user's weights as they are.

    A narrow one is taken for a head, whose output may meet a `view`, which needs the usual layout.
    """
    convolutions = [part for part in network.modules() if isinstance(part, nn.Conv2d)]
    wide = [each for each in convolutions if each.out_channels >= _WIDE and each.stride == (1, 1)]
    with contextlib.ExitStack() as hooks:
        if any(each.kernel_size != (1, 1) for each in wide):
            for each in convolutions:
                hooks.enter_context(
                    each.register_forward_pre_hook(_to_channels_last)
                    if each in wide
                    else each.register_forward_hook(_to_usual)
                )
            try:
                with torch.no_grad(), evaluating(network):
                    network(sample_input(network, 2))
            except Exception:  # a `view` of a wide output
                hooks.close()
        yield


def _to_channels_last(_layer: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    return inputs[0].contiguous(memory_format=torch.channels_last)


def _to_usual(_layer: nn.Module, _inputs: object, output: Tensor) -> Tensor:
    return output.contiguous()
