"""Trying a user's network on a few positions, before anything trains it."""

from torch import nn

from uttt_env.errors import AgentError
from uttt_env.games import Games
from uttt_env.players.agent import Batch
from uttt_env.players.outputs import read_outputs
from uttt_env.players.torch_agent import TorchAgent


def try_network(network: nn.Module, name: str) -> int:
    """Refuse one that cannot be trained. Returns how many values it gives a position: 0, 1 or 81.

    Afterwards its weights are float32, and its lazy layers are filled.
    """
    if next(network.parameters(), None) is None:
        raise AgentError(f"the network {name} has no weights to train")
    agent, batch = TorchAgent(network.float(), name), Batch.of(Games(3, random_opening=4, seed=0))
    agent.opinion(batch)  # refuses wrong shapes, and outputs that are not finite
    values = read_outputs(name, agent.outputs(batch.observe()[0]), len(batch))[1]
    return 0 if values is None else int(values.shape[1])
