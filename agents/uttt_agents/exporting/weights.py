"""Writing the `state_dict` of whatever network an agent plays by."""

from pathlib import Path

from torch import Tensor

from uttt_agents.loading.state_dicts import part_of, write_state_dict
from uttt_agents.loading.stored_weights import StoredWeights
from uttt_agents.networks.move_network import MoveNetwork
from uttt_agents.storage.checkpoints import checkpoint_in, teachers_in
from uttt_agents.storage.run_files import EXPORTED
from uttt_env.errors import AgentError
from uttt_env.players.agent import Agent
from uttt_env.players.sb3_agent import ModelAgent
from uttt_env.players.torch_agent import TorchAgent, unwrapped
from uttt_env.players.wrapper import Wrapper
from uttt_env.rules import Rules


def write_weights(player: Agent, source: Path | None, path: Path, rules: Rules | None) -> None:
    """`source` is the file that `player` plays, if any."""
    write_state_dict(path, _state_dict(player, source), rules, teachers_in(player.caveats))


def _state_dict(agent: Agent, source: Path | None) -> dict[str, Tensor]:
    if isinstance(agent, TorchAgent):
        return unwrapped(agent.module).state_dict()
    if isinstance(agent, ModelAgent):
        if agent.is_normalised:
            raise AgentError(
                f"{agent.name} plays by the statistics of VecNormalize, which are no part of its "
                "weights; export it as FILE.onnx, which holds both"
            )
        policy = getattr(agent.model, "policy", agent.model)
        return dict(getattr(policy, "network", policy).state_dict())
    if isinstance(agent, Wrapper) or source is None or source.suffix.lower() != ".onnx":
        raise AgentError(f"{agent.name} is no torch module, SB3 model or run of uttt train")
    if source.name == EXPORTED and checkpoint_in(source.parent).exists():
        return part_of(StoredWeights.read(source.parent).tensors, "network")
    return StoredWeights.read(source).board_network(MoveNetwork).state_dict()
