"""Running a learner's networks by the fastest means that work: bf16, `torch.compile` and graphs."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from uttt_agents.execution.graphs import Function, Graphs
from uttt_agents.execution.hardware import flushing_denormals, has_bf16, is_out_of_memory
from uttt_agents.networks.calling import is_compiled, outputs_with_critic
from uttt_env.errors import UtttWarning, first_line
from uttt_env.players.torch_agent import evaluating, sample_input, unwrapped

_WIDE = 16  # channels


class Accelerator:
    """`module` holds all the weights of its `parts`, the "network" and any "critic"."""

    def __init__(self, module: nn.Module, parts: Mapping[str, nn.Module], device: str) -> None:
        self._module, self._parts, self._in_bf16 = module, dict(parts), has_bf16(device)
        self.graphs = Graphs(module, device)

    def compile(self) -> None:
        """On a card that Triton supports. Windows has no Triton."""
        for name, part in self._parts.items():
            if self._in_bf16 and find_spec("triton") and not is_compiled(part):
                self._parts[name] = torch.compile(unwrapped(part), dynamic=False)  # type: ignore[assignment]

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """For the time between two pauses. The compiler chooses a memory layout by itself."""
        layout = contextlib.nullcontext() if self._is_compiled else channels_last(self._module)
        with flushing_denormals(), evaluating(self._module), layout:
            yield

    def outputs(self, planes: Tensor) -> tuple[Tensor, ...]:
        """Logits, and one or two kinds of values, all in float32."""
        with torch.autocast(planes.device.type, torch.bfloat16, self._in_bf16, cache_enabled=False):
            return outputs_with_critic(self._parts, planes)

    def run(self, function: Function, *inputs: Tensor) -> Any:
        """`Graphs.call`, for a function that calls `outputs` and can be tried again."""
        try:
            return self.graphs.call(function, *inputs)
        except Exception as error:  # the user's code and the compiler may raise anything
            if is_out_of_memory(error) or not (self._in_bf16 or self._is_compiled):
                raise
            cause = first_line(error.__cause__ or error)
        self._parts = {name: unwrapped(part) for name, part in self._parts.items()}
        self._in_bf16 = False
        result = function(*inputs)
        advice = f"the network runs in float32 and without torch.compile: {cause}"
        warnings.warn(advice, UtttWarning, stacklevel=1)
        return result

    @property
    def _is_compiled(self) -> bool:
        return any(map(is_compiled, self._parts.values()))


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
            except Exception:  # the network calls `view` on a wide output
                hooks.close()
        yield


def _to_channels_last(_layer: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    return inputs[0].contiguous(memory_format=torch.channels_last)


def _to_usual(_layer: nn.Module, _inputs: object, output: Tensor) -> Tensor:
    return output.contiguous()
