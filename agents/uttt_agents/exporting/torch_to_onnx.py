"""Turning a torch module into an ONNX graph whose weights keep their names."""

import contextlib
import io
import itertools
import logging
import warnings
from collections.abc import Iterator
from typing import Any

import onnx
import onnxscript  # noqa: F401  (torch's exporter needs it)
import torch
from torch import nn

from uttt_agents.networks.move_network import MoveNetwork
from uttt_env.arrays import Array
from uttt_env.errors import AgentError, first_line
from uttt_env.players.outputs import Heads
from uttt_env.players.torch_agent import TorchAgent, as_input, call_network, evaluating

_OPSET = 18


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
        tensors = dict(
            itertools.chain(
                self.named_parameters(remove_duplicate=False),
                self.named_buffers(remove_duplicate=False),
            )
        )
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
