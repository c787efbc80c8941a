"""Writing a network as ONNX, the format to share."""

import contextlib
import io
import logging
import os
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from uttt_agents.adapters.python_file import PythonFileAgent
from uttt_agents.adapters.wrappers import Legal
from uttt_agents.reports import Block, Report
from uttt_env.errors import AgentError, FileError, OptionError
from uttt_env.games import Games
from uttt_env.players.agent import Agent, Batch, caveats_of
from uttt_env.players.basic_agents import ModelAgent, RandomAgent
from uttt_env.players.opponents import AgentLike, make_agent
from uttt_env.rules import Rules, get_rules
from uttt_env.support import checks, files

if TYPE_CHECKING:
    from uttt_env.players.torch_agent import TorchAgent

_CHECKED_GAMES = 16
_ROUNDING = 1e-3  # probabilities that are closer than this count as the same


@dataclass(frozen=True)
class Export(Report):
    agent: str
    file: str
    rules: str | None  # those that the file names
    positions: int  # how many it was checked on
    largest_difference: float  # of a move's probability
    warnings: list[str]

    def _blocks(self) -> list[Block]:
        rules = f"for {self.rules} rules" if self.rules else "for any rules"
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
    """Write an SB3 model or a torch module as one ONNX file, once it has played the same moves.

    The file takes float32 planes (n, 6, 9, 9), and names `rules`, by default the agent's own.
    """
    path = Path(file)
    if path.suffix.lower() != ".onnx":
        raise OptionError(f"{path}: the file's name has to end in .onnx")
    if path.exists() and not overwrite:
        raise FileError(f"{path} already exists; pass --overwrite or another name")
    player = make_agent(agent)
    named = player.rules if rules is None else get_rules(rules)
    network, batch = _network_of(player), _sample_positions(named or Rules())
    expected = network.opinion(batch)
    with checks.extra("export"):
        import onnx

        from uttt_agents.adapters.onnx_file import OnnxAgent, metadata_for
    model = _convert(network, batch, has_values=expected.values is not None)
    onnx.helper.set_model_props(model, metadata_for(named, player.caveats))
    data = model.SerializeToString()
    with tempfile.TemporaryDirectory() as folder:
        trial = Path(folder, path.name)
        trial.write_bytes(data)
        exported = OnnxAgent(trial)
        exported.name = f"the export of {player.name}"
        difference = _difference(exported, batch, expected.probabilities)
    if difference > _ROUNDING:
        raise AgentError(
            f"the export of {player.name} picks other moves than it does, so it was not saved; "
            "does the network draw random numbers, or depend on the rest of its batch?"
        )
    with files.atomic_write(path) as output:
        output.write(data)
    caveats = caveats_of(player, named or Rules())
    label = None if named is None else str(named)
    return Export(player.name, str(path), label, len(batch), difference, caveats)


def _network_of(agent: Agent) -> "TorchAgent":
    name = agent.name
    while isinstance(agent, PythonFileAgent | Legal):
        agent = agent.inner
    with checks.extra("export"):
        from uttt_env.players.torch_agent import TorchAgent
    if isinstance(agent, ModelAgent) and agent.has_opinion:
        agent = agent.as_network()
    if not isinstance(agent, TorchAgent):
        raise AgentError(f"{name} is no torch module or SB3 model, so it cannot be exported")
    return agent


def _sample_positions(rules: Rules) -> Batch:
    """Every position of some random games."""
    games, states = Games(_CHECKED_GAMES, rules, random_opening=1, seed=0), []
    while len(games):
        states.append(games.states)
        games = games[~games.play(RandomAgent().choose_each(games))[1]]
    return Batch.of(Games.from_states(np.concatenate(states), rules, seed=0))


def _convert(network: "TorchAgent", batch: Batch, has_values: bool) -> Any:
    import torch

    from uttt_env.players.torch_agent import as_input, evaluating

    with checks.extra("export"):
        import onnxscript  # noqa: F401  (torch's exporter needs it)
    example = as_input(network.module, batch.observe()[0][:5])
    try:
        with evaluating(network.module), _quietly():
            program = torch.onnx.export(
                network.module,
                (example,),
                input_names=["planes"],
                output_names=["logits", "values"][: 1 + has_values],
                dynamic_shapes=({0: torch.export.Dim("n")},),
                dynamo=True,
                verbose=False,
            )
    except Exception as error:  # the exporter passes on whatever it meets
        reason = str(error.__cause__ or error).strip().partition("\n")[0][:300]
        raise AgentError(f"torch cannot export {network.name}: {reason}") from error
    assert program
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # the author's file paths and lines of source
    return model


def _difference(exported: Agent, batch: Batch, expected: Any) -> float:
    """The largest gap in probability, whether the positions come together or one alone."""
    first = Batch(batch.rules, batch.states[:1], batch.streams[:1])
    together, alone = (exported.opinion(each).probabilities for each in (batch, first))
    shortfall = expected.max(axis=1) - expected[np.arange(len(batch)), together.argmax(axis=1)]
    return float(max(abs(together - expected).max(), abs(alone - expected[:1]).max(), *shortfall))


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own deprecations, and of packages that it does not need."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)
