"""Calling a network in training: compiled if it was, and without waiting for a GPU."""

import warnings
import weakref
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from uttt_agents.networks.boards import wants_static_shapes
from uttt_agents.networks.move_network import MoveNetwork
from uttt_env.errors import UtttWarning, first_line
from uttt_env.players.network_agent import Heads
from uttt_env.players.torch_agent import call_network, unwrapped

# By the network's mode, because some end in a softmax only when they play.
_known_heads = weakref.WeakKeyDictionary[nn.Module, dict[bool, Heads]]()
_failed_to_compile = weakref.WeakSet[nn.Module]()


def logits_and_values(network: nn.Module, planes: Tensor) -> tuple[Tensor, Tensor | None]:
    """(n, 81), and (n, 1), (n, 81) or None. The network may modify `planes`."""
    plain = unwrapped(network)
    name, mode = type(plain).__name__, getattr(plain, "training", False)
    outputs, known = _outputs(network, planes, name), _known_heads.setdefault(plain, {})
    known[mode] = Heads.of(name, outputs, len(planes), known.get(mode))
    return known[mode].read(outputs, len(planes))


def outputs_with_critic(parts: Mapping[str, nn.Module], planes: Tensor) -> tuple[Tensor, ...]:
    """The logits of the "network", the values of any "critic", and any values of the network."""
    critics = parts["critic"](planes.float())[1] if "critic" in parts else None
    logits, own_values = logits_and_values(parts["network"], planes.to(torch.float32, copy=True))
    return logits, *(values for values in (critics, own_values) if values is not None)


def is_compiled(network: nn.Module) -> bool:
    return hasattr(network, "_orig_mod") and network not in _failed_to_compile


def _outputs(network: nn.Module, planes: Tensor, name: str) -> list[Tensor]:
    is_built_in = isinstance(network, MoveNetwork) and type(network).forward is MoveNetwork.forward
    if is_built_in and not (torch.is_grad_enabled() or wants_static_shapes(planes)):
        with torch.inference_mode():  # faster, but it would break a network that keeps state
            return call_network(network, planes, name)
    if not is_compiled(network):
        return call_network(network, planes, name)
    try:
        return call_network(network, planes, name, unwrap=False)
    except Exception as error:  # each of the compiler's backends has errors of its own
        outputs = call_network(network, planes, name)  # which raises a fault of the network itself
        _failed_to_compile.add(network)
        advice = f"{name} runs without torch.compile: {first_line(error.__cause__ or error)}"
        warnings.warn(advice, UtttWarning, stacklevel=1)
        return outputs
