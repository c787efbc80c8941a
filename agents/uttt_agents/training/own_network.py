"""`--policy FILE.py:NAME`: a user's network, made ready for any algorithm."""

from typing import Any

import torch
from torch import nn

from uttt_agents.adapters.python_file import build, is_factory
from uttt_agents.networks.move_network import MoveNetwork
from uttt_agents.training.settings import Settings
from uttt_env.engine.state import CELLS
from uttt_env.errors import AgentError
from uttt_env.games import Games
from uttt_env.players.agent import Batch
from uttt_env.players.names import AgentName
from uttt_env.players.opponents import is_network
from uttt_env.players.outputs import read_outputs
from uttt_env.players.torch_agent import TorchAgent
from uttt_env.players.torch_modules import call_network, set_training
from uttt_env.support import files


class OwnNetwork(nn.Module):
    """Gives logits (n, 81), and the values that the algorithm needs, (n, 1) or (n, 81).

    Where the user's network lacks those, the built-in one learns them beside it, as a critic.
    The network's own value (n, 1), if it has one, then comes third, so that it is learned too.
    """

    def __init__(self, network: nn.Module, name: str, needs_critic: bool) -> None:
        super().__init__()
        self.network, self.critic = network, MoveNetwork() if needs_critic else None
        self.name = name

    def forward(self, planes: torch.Tensor) -> tuple[torch.Tensor, ...]:
        outputs = call_network(self.network, planes.clone(), self.name)
        logits, own_values = read_outputs(self.name, outputs, len(planes))
        values = [] if own_values is None else [own_values]
        if self.critic is not None:
            values.insert(0, self.critic(planes)[1])
        return logits, *values

    def train(self, mode: bool = True) -> "OwnNetwork":
        self.training = mode
        for part in self.children():
            set_training(part, mode)
        return self


def load_network(policy: Any, settings: Settings) -> OwnNetwork:
    torch.manual_seed(settings.seed)
    name = AgentName.of(policy)
    if name.path:
        files.check_readable(name.path)
        policy = build(name.path, name.setting, name.weights)
    elif is_factory(policy):
        policy = policy()
    if not is_network(policy):
        raise AgentError(f"the policy {settings.policy} is no torch module that takes planes")
    if not any(weights.requires_grad for weights in policy.parameters()):
        raise AgentError(f"the policy {settings.policy} has no weights to train")
    trial = TorchAgent(policy.float(), settings.policy)
    batch = Batch.of(Games(3, random_opening=4, seed=0))
    trial.opinion(batch)  # refuses wrong shapes and outputs that are not finite; fills lazy layers
    values = read_outputs(trial.name, trial.outputs(batch.observe()[0]), len(batch))[1]
    has_enough = values is not None and (
        values.shape[1] == CELLS or not settings.method.needs_action_values
    )
    return OwnNetwork(policy, settings.policy, needs_critic=not has_enough)
