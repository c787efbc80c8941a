"""`--policy FILE.py:NAME`: a user's network, made ready for any algorithm."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from uttt_agents.evaluation.exam_file import solved_positions
from uttt_agents.loading.code_files import build, is_factory
from uttt_agents.networks.calling import outputs_with_critic
from uttt_agents.networks.move_network import MoveNetwork
from uttt_agents.training.config import Config
from uttt_env.engine.state import CELLS
from uttt_env.errors import AgentError
from uttt_env.games import Games
from uttt_env.players.agent import Batch
from uttt_env.players.make_agent import is_network
from uttt_env.players.names import AgentName
from uttt_env.players.torch_agent import (
    TorchAgent,
    call_network,
    evaluating,
    sample_input,
    set_training,
    torch_threads,
    try_network,
    unwrapped,
)
from uttt_env.rules import Rules
from uttt_env.support import files

_COUNTED_POSITIONS = 8
_FLOPS_OF_A_SLOW_NETWORK = 2e6  # for one position; such a network gets few samples in a minute
_NORMS = nn.BatchNorm1d, nn.BatchNorm2d, nn.GroupNorm, nn.LayerNorm, nn.RMSNorm
_ONE_QUESTION_IN = 5
_LEAST_GAIN = 0.05  # new networks stay within 0.02 of chance; a minute of training gains 0.1 to 0.5


class OwnNetwork(nn.Module):
    """Gives logits (n, 81), and the values that the algorithm needs, (n, 1) or (n, 81).

    Where the user's network lacks those, the built-in one learns them beside it, as a critic.
    The network's own values, if it has any, then come third, so that they are learned too.
    """

    def __init__(self, network: nn.Module, name: str, needs_critic: bool) -> None:
        super().__init__()
        self.network, self.needs_critic = network, needs_critic
        self.flops = count_flops(network, name)
        self.is_slow = self.flops > _FLOPS_OF_A_SLOW_NETWORK
        self.is_built_in = isinstance(network, MoveNetwork)
        self.critic: MoveNetwork | None = None

    def forward(self, planes: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return outputs_with_critic({k: unwrapped(v) for k, v in self.parts().items()}, planes)

    @torch_threads(1)
    def looks_trained(self) -> bool:
        """A guess from its weights, or else from how well it plays."""
        layers = self.network.modules()
        return any(map(_differs_from_initialisation, layers)) or _gain(self.network) > _LEAST_GAIN

    def add_critic_if_wanted(self, config: Config[Any]) -> None:
        if self.needs_critic or getattr(config.hyperparameters, "critic", False):
            self.critic = MoveNetwork()

    def parts(self) -> dict[str, nn.Module]:
        """The network and any critic, by their names in a checkpoint."""
        return dict(self.named_children())

    def train(self, mode: bool = True) -> "OwnNetwork":
        self.training = mode
        for part in self.children():
            set_training(part, mode)
        return self


def count_flops(network: nn.Module, name: str) -> int:
    """The operations of the network's matrix products and convolutions, for one position."""
    planes = sample_input(network, _COUNTED_POSITIONS)
    # With gradients, because without them a transformer takes a path that is not counted.
    with evaluating(network), torch.enable_grad(), FlopCounterMode(display=False) as count:
        call_network(network, planes, name)
    return int(count.get_total_flops()) // _COUNTED_POSITIONS


@torch_threads(1)
def load_own_network(policy: Any, config: Config[Any]) -> OwnNetwork:
    torch.manual_seed(config.seed)
    name = AgentName.of(policy)
    if name.path:
        files.check_readable(name.path)
        policy, _ = build(name.path, name.setting, name.weights, name.key)
    elif is_factory(policy):
        policy = policy()
    if not is_network(policy):
        raise AgentError(f"the policy {config.policy} is no torch module that takes planes")
    needed = {"moves": CELLS, "any": 1, "none": 0}[config.method.needs_values]
    needs_critic = try_network(policy, config.policy) < needed
    return OwnNetwork(policy, config.policy, needs_critic)


def _differs_from_initialisation(layer: nn.Module) -> bool:
    """A new norm's scale is constant. A new bias is constant, or within torch's default bound."""
    if isinstance(layer, _NORMS):
        return _varies(layer.weight)
    if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d) and _varies(layer.bias):
        assert layer.bias is not None
        return bool(layer.bias.abs().max() > 1.001 / math.sqrt(layer.weight[0].numel()))
    return False


def _varies(weights: Tensor | None) -> bool:
    if weights is None or nn.parameter.is_lazy(weights):
        return False
    return bool(weights.min() < weights.max())


def _gain(network: nn.Module) -> float:
    """How much more probability it gives to the exam's best moves than random play does."""
    states, values = (part[::_ONE_QUESTION_IN] for part in solved_positions(Rules()))
    batch = Batch.of(Games.from_states(states, Rules(), seed=0))
    masks, policies = batch.observe()[1], TorchAgent(network).opinion(batch).probabilities
    gains = policies - masks / masks.sum(axis=1, keepdims=True)
    return float(gains[values == values.max(axis=1, keepdims=True)].sum() / len(states))
