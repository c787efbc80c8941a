"""Writing a network as ONNX, with its weights under their names, once the file plays its moves."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from uttt_agents.loading.onnx_file import OnnxAgent, metadata_for
from uttt_agents.networks.move_network import MoveNetwork
from uttt_env.arrays import Array
from uttt_env.errors import AgentError, first_line
from uttt_env.games import Games
from uttt_env.players.agent import Agent, Batch, Opinion
from uttt_env.players.baselines import random_positions
from uttt_env.players.network_agent import Heads
from uttt_env.players.torch_agent import (
    TorchAgent,
    as_input,
    call_network,
    copy_module,
    evaluating,
    torch_threads,
)
from uttt_env.rules import Rules
from uttt_env.support import files
from uttt_env.support.threads import allowed_threads

_CHECKED_GAMES = 16
_ROUNDING = 1e-3  # probabilities that are closer than this count as the same
_ROUNDING_OF_VALUES = 1e-2
_OPSET = 18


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
            # If the check fails, a value that was folded into the graph has changed: convert again.
            with contextlib.suppress(AgentError):
                return self._save_if_right(model, path, steps, expected)
        model = convertible.convert()
        self._converted = model.SerializeToString()
        return self._save_if_right(model, path, steps, expected)

    def _reference(self) -> Opinion:
        """The expected answers, from the CPU if possible, since a GPU may round to TF32."""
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


class Convertible(nn.Module):
    """A network as its export presents it: logits first, then its values if it has any."""

    def __init__(self, network: TorchAgent, planes: Array) -> None:
        super().__init__()
        self.network, self._name, self._planes = network.module, network.name, planes
        self._heads = Heads.of(network.name, network.outputs(planes), len(planes))
        self._output_names = ["logits"] if self._heads.value is None else ["logits", "values"]
        self.training = False  # so that restoring this module's mode leaves the network's alone

    def forward(self, planes: torch.Tensor) -> tuple[torch.Tensor, ...]:
        outputs = call_network(self.network, planes.clone(), self._name)
        logits, value = self._heads.logits(outputs), self._heads.value
        return (logits,) if value is None else (logits, outputs[value])

    def convert(self) -> Any:
        """The ONNX model, by the one exporter that suits this kind of module.

        Only tracing takes TorchScript. It is also ten times as quick, but it would miss a branch on
        the data, so a user's own module goes through `torch.export`.
        """
        is_scripted = any(isinstance(part, torch.jit.ScriptModule) for part in self.modules())
        example = as_input(self.network, self._planes)
        try:
            with evaluating(self.network), _quietly():
                if is_scripted:
                    return self._traced(torch.jit.trace(self, example, check_trace=False), example)  # type: ignore[no-untyped-call]
                if isinstance(self.network, MoveNetwork):
                    return self._traced(self, example)
                return self._captured(example)
        except Exception as error:  # the exporter passes on whatever it meets
            raise AgentError(f"torch cannot export {self._name}: {_reason(error)}") from error

    def put_weights_into(self, model: Any) -> None:
        tensors: dict[str, torch.Tensor] = dict(self.named_parameters(remove_duplicate=False))
        tensors |= self.named_buffers(remove_duplicate=False)
        # Tracing makes aliases of weights that happen to be equal, as those of new LayerNorms are.
        for alias in [each for each in model.graph.node if each.op_type == "Identity"]:
            if alias.output[0] in tensors:
                model.graph.initializer.add(name=alias.output[0])
                model.graph.node.remove(alias)
        for stored in model.graph.initializer:
            if stored.name in tensors:
                weights = tensors[stored.name].detach().cpu().numpy()
                stored.CopyFrom(onnx.numpy_helper.from_array(weights, stored.name))

    def _captured(self, example: torch.Tensor) -> Any:
        program = torch.onnx.export(
            self,
            (example,),
            input_names=["planes"],
            output_names=self._output_names,
            dynamic_shapes=({0: torch.export.Dim("n")},),
            dynamo=True,
            optimize=False,  # it would fold the weights into each other
            verbose=False,
        )
        assert program
        model = program.model_proto
        for graph in model.graph, *model.functions:
            for node in graph.node:
                del node.metadata_props[:]  # the author's file paths and lines of source
        return model

    def _traced(self, module: nn.Module, example: torch.Tensor) -> Any:
        file: Any = io.BytesIO()
        torch.onnx.export(
            module,
            (example,),
            file,
            input_names=["planes"],
            output_names=self._output_names,
            dynamic_axes={name: {0: "n"} for name in ["planes", *self._output_names]},
            dynamo=False,
            do_constant_folding=False,
            training=torch.onnx.TrainingMode.PRESERVE,
            opset_version=_OPSET,
        )
        return onnx.load_from_string(file.getvalue())


def _reason(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    reason = first_line(error)
    if "data-dependent" in reason:
        return f"it branches on its data, so use torch.where in place of `if` ({reason})"
    return reason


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
