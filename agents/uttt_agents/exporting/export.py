"""Writing a network as ONNX, the format to share, or its weights for torch."""

import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from uttt_agents.loading.code_files import FromSource
from uttt_agents.reporting.reports import Block, Report
from uttt_agents.wrappers.move_choice import Legal
from uttt_env.errors import AgentError, FileError, OptionError, extra
from uttt_env.players.agent import Agent, caveats_of
from uttt_env.players.make_agent import AgentLike, make_agent
from uttt_env.players.names import AgentName
from uttt_env.players.sb3_agent import ModelAgent
from uttt_env.players.wrapper import Wrapper
from uttt_env.rules import Rules, get_rules
from uttt_env.support import files

if TYPE_CHECKING:
    from uttt_env.players.torch_agent import TorchAgent


@dataclass(frozen=True)
class Export(Report):
    """A network that was written to a file.

    Attributes:
        agent, file: What was written, and where.
        rules: Those that the file names, if any.
        positions: How many it was checked on; 0 for weights, which are copied exactly.
        largest_difference: Of a move's probability, between the network and the file.
        warnings: Why the agent's results may mislead.
    """

    agent: str
    file: str
    rules: str | None
    positions: int
    largest_difference: float
    warnings: list[str]

    def _blocks(self) -> list[Block]:
        rules = f"for {self.rules} rules" if self.rules else "for any rules"
        if not self.positions:
            return [f"Saved {self.file}, the state_dict of {self.agent}, {rules}"]
        return [
            f"Saved {self.file}, {rules}",
            f"It picks the moves of {self.agent} in {self.positions} positions; "
            f"probabilities differ by at most {self.largest_difference:.0e}.",
        ]


def export(
    agent: AgentLike,
    file: str | os.PathLike[str],
    rules: str | Rules | None = None,
    overwrite: bool = False,
) -> Export:
    """Write a network as one ONNX file, once that has played the same moves, or as a `state_dict`.

    The ONNX file takes float32 planes (n, 6, 9, 9), and gives `logits` (n, 81) and any `values`.

    Args:
        agent: A torch module or an SB3 model, or the name of one. Weights come from any run too.
        file: Its name ends in ".onnx" or ".pt". An existing one is refused without `overwrite`.
        rules: For the file to name; by default the agent's own.
    """
    path = files.user_path(file)
    if path.suffix.lower() not in (".onnx", ".pt", ".pth"):
        raise OptionError(f"{path}: the file's name has to end in .onnx or .pt")
    if path.exists() and not overwrite:
        raise FileError(f"{path} already exists; pass --overwrite or another name")
    player, source = make_agent(agent), AgentName.of(agent).path
    named = player.rules if rules is None else get_rules(rules)
    difference, positions = 0.0, 0
    files.remove_partial_files(path.parent, re.escape(path.name))
    if path.suffix.lower() != ".onnx":
        with extra("train"):
            from uttt_agents.exporting.weights import write_weights
        write_weights(_inside(player), source, path, named)
    elif source and source.suffix.lower() == ".onnx":
        raise AgentError(f"{source} is an ONNX file already; share it as it is")
    else:
        with extra("export"):
            from uttt_agents.exporting.onnx_export import Exporter
        exporter = Exporter(_network_of(player), named)
        difference, positions = exporter.write(path), len(exporter.positions)
    caveats = caveats_of(player, named or Rules())
    label = None if named is None else str(named)
    return Export(player.name, str(path), label, positions, difference, caveats)


def _inside(agent: Agent) -> Agent:
    return _inside(agent.inner) if isinstance(agent, FromSource | Legal) else agent


def _network_of(player: Agent) -> "TorchAgent":
    from uttt_env.players.torch_agent import TorchAgent

    agent = _inside(player)
    if isinstance(agent, ModelAgent) and agent.has_opinion:
        agent = agent.as_network()
    if not isinstance(agent, TorchAgent):
        advice = "; export the network alone, and wrap the file, as in search:32:FILE.onnx"
        raise AgentError(
            f"{player.name} is no torch module or SB3 model, so it cannot be exported"
            + (advice if isinstance(agent, Wrapper) else "")
        )
    network = TorchAgent(agent.module, player.name)
    network.caveats = player.caveats
    return network
