"""`--policy FILE.py:NAME`: a user's network, made ready for either algorithm."""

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
from uttt_env.players.torch_agent import TorchAgent
from uttt_env.support import files


class OwnNetwork(nn.Module):
    """Gives logits (n, 81) and values, (n, 1) or (n, 81).

    Where the user's network lacks the values that the algorithm needs, the built-in one learns
    them beside it. Only the user's is exported.
    """

    def __init__(self, network: nn.Module, needs_critic: bool) -> None:
        super().__init__()
        self.network, self.critic = network, MoveNetwork() if needs_critic else None

    def forward(self, planes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        returned = self.network(planes)
        outputs = [returned] if isinstance(returned, torch.Tensor) else returned
        values = outputs[1] if self.critic is None else self.critic(planes)[1]
        return outputs[0], values.reshape(len(planes), -1)


def load_network(policy: Any, settings: Settings) -> OwnNetwork:
    torch.manual_seed(settings.seed)
    name = AgentName.of(policy)
    if name.path:
        files.check_readable(name.path)
        policy = build(name.path, name.setting)
    elif is_factory(policy):
        policy = policy()
    if not is_network(policy):
        raise AgentError(f"the policy {settings.policy} is no torch module that takes planes")
    if not any(weights.requires_grad for weights in policy.parameters()):
        raise AgentError(f"the policy {settings.policy} has no weights to train")
    trial, batch = (
        TorchAgent(policy.float(), settings.policy),
        Batch.of(Games(3, random_opening=4, seed=0)),
    )
    trial.opinion(batch)  # refuses wrong shapes, and outputs that are not finite
    values = trial.outputs(batch.observe()[0])[1:]
    has_enough = values and (settings.algorithm == "ppo" or values[0].shape[-1] == CELLS)
    return OwnNetwork(policy, needs_critic=not has_enough)
