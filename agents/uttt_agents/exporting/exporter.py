"""Writing a network as ONNX again and again, each time once it has played the same moves."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from uttt_agents.exporting.torch_to_onnx import Convertible
from uttt_agents.loading.onnx_file import OnnxAgent, metadata_for
from uttt_env.errors import AgentError
from uttt_env.games import Games
from uttt_env.players.agent import Agent, Batch, Opinion
from uttt_env.players.baselines import random_positions
from uttt_env.players.torch_agent import TorchAgent, copy_module, torch_threads
from uttt_env.rules import Rules
from uttt_env.support import files
from uttt_env.support.threads import allowed_threads

_CHECKED_GAMES = 16
_ROUNDING = 1e-3  # probabilities that are closer than this count as the same
_ROUNDING_OF_VALUES = 1e-2


class Exporter:
    """Converts the network once, which takes seconds. After that it only exchanges the weights.

    `rules` are those that the file names, if any.
    """

    def __init__(self, network: TorchAgent, rules: Rules | None) -> None:
        self.positions = _sample_positions(rules or Rules())
        self._network, self._rules = network, rules
        self._threads = allowed_threads()
        self._converted: bytes | None = None

    @torch_threads(1)
    def write(self, path: Path, steps: int | None = None) -> float:
        """Save the network as it is now. Returns the largest difference in a move's probability."""
        expected = self._reference()
        convertible = Convertible(self._network, self.positions.observe()[0][:5])
        if self._converted is not None:
            # A new message each time, because protobuf keeps the weights that are replaced in one.
            model = onnx.load_from_string(self._converted)
            convertible.put_weights_into(model)
            # The graph may hold as a constant something that has changed.
            with contextlib.suppress(AgentError):
                return self._save_if_right(model, path, steps, expected)
        model = convertible.convert()
        self._converted = model.SerializeToString()
        return self._save_if_right(model, path, steps, expected)

    def _reference(self) -> Opinion:
        """From the CPU if the network runs there, because a GPU may round its products to TF32."""
        with contextlib.suppress(Exception), torch.no_grad():  # a user's module may hold anything
            on_cpu = copy_module(self._network.module, {}).cpu()
            return TorchAgent(on_cpu).opinion(self.positions)
        return self._network.opinion(self.positions)

    def _save_if_right(self, model: Any, path: Path, steps: int | None, expected: Opinion) -> float:
        network = self._network
        onnx.helper.set_model_props(model, metadata_for(self._rules, network.caveats, steps))
        data = model.SerializeToString()
        exported = OnnxAgent(path, self._threads, content=data)
        exported.name = f"the export of {network.name}"
        difference = _checked_difference(exported, self.positions, expected)
        files.write_bytes(path, data)
        return difference


def _mismatch(exported: Agent, what: str) -> AgentError:
    return AgentError(
        f"{exported.name} {what} than it does, so it was not saved; does the network draw "
        "random numbers, as F.dropout does, or depend on the rest of its batch?"
    )


def _sample_positions(rules: Rules) -> Batch:
    return Batch.of(Games.from_states(random_positions(rules, _CHECKED_GAMES), rules, seed=0))


def _checked_difference(exported: Agent, batch: Batch, expected: Opinion) -> float:
    """The largest gap in probability, whether the positions come together or one alone."""
    first = Batch(batch.rules, batch.states[:1], batch.streams[:1])
    together, alone = exported.opinion(batch), exported.opinion(first)
    right, picked = expected.probabilities, together.probabilities.argmax(axis=1)
    shortfall = right.max(axis=1) - right[np.arange(len(batch)), picked]
    gaps = abs(together.probabilities - right), abs(alone.probabilities - right[:1]), shortfall
    difference = float(max(gap.max() for gap in gaps))
    if difference > _ROUNDING:
        raise _mismatch(exported, "picks other moves")
    if together.values is not None and expected.values is not None:
        allowed = _ROUNDING_OF_VALUES * max(1, abs(expected.values).max())
        if abs(together.values - expected.values).max() > allowed:
            raise _mismatch(exported, "gives other values")
    return difference
