"""The network of a policy and its optimiser, as `policy_kwargs` ask for them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import torch
from stable_baselines3.common.policies import BasePolicy
from torch import nn

from uttt_agents.networks.move_network import MoveNetwork
from uttt_agents.networks.muon import Muon, parameter_groups
from uttt_env.errors import AgentError
from uttt_env.players.sb3_agent import calling_model
from uttt_env.players.torch_agent import copy_module, try_network

NetworkLike: TypeAlias = nn.Module | Callable[..., nn.Module]


class _SavedFromTheCpu(dict[str, Any]):
    """`policy_kwargs` with a module. SB3 unpickles those on the device where they were saved."""

    def __reduce__(self) -> tuple[Any, ...]:
        items = [
            (key, copy_module(value, {}).cpu() if isinstance(value, nn.Module) else value)
            for key, value in self.items()
        ]
        return dict, (items,)


def checked_network(
    network: NetworkLike, network_kwargs: Mapping[str, Any] | None
) -> tuple[nn.Module, bool]:
    """The module, once it has answered a few positions, and whether it gives values."""
    is_made = isinstance(network, nn.Module)
    module = network(**network_kwargs or {}) if callable(network) and not is_made else network
    if not isinstance(module, nn.Module):
        raise AgentError(f"a network is a torch module, or makes one, but got {module!r}")
    if is_made and network_kwargs:
        raise AgentError("network_kwargs are for a network's class, but this one is made already")
    if is_made and (model := calling_model("_setup_model")):
        model.policy_kwargs = _SavedFromTheCpu(model.policy_kwargs)
    return module, try_network(module, type(module).__name__) > 0


def new_optimizer(
    policy: BasePolicy, modules: Sequence[nn.Module], rate: float
) -> torch.optim.Optimizer:
    """The policy's `optimizer_class`, for a network and any critic after it."""
    kind: Any = policy.optimizer_class
    if kind is not Muon:
        weights = [each for module in modules for each in module.parameters()]
        optimizer: torch.optim.Optimizer = kind(weights, lr=rate, **policy.optimizer_kwargs)
        return optimizer
    groups = [group for module in modules for group in parameter_groups(module)]
    usual: dict[str, Any] = {"weight_decay": 0.03 if isinstance(modules[0], MoveNetwork) else 0.1}
    return Muon(groups, rate, **usual | policy.optimizer_kwargs)
