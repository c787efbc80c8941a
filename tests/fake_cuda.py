"""CUDA graphs on the CPU, with their pitfalls: a replay repeats the recorded operations alone."""

import contextlib
import warnings
from typing import Any, NamedTuple
from unittest.mock import Mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = "cpu:0"  # which is not "cpu", and so is taken for a GPU


class Call(NamedTuple):
    operation: Any
    arguments: tuple
    options: dict
    result: Any


class Recorder(TorchDispatchMode):
    """Notes each operation with the memory that it used, and what it overwrote."""

    def __init__(self):
        super().__init__()
        self.calls, self.waits, self.overwritten = [], [], []

    def __torch_dispatch__(self, operation, _types, arguments=(), options=None):
        name = str(operation).split(".")[1]
        if name in ("_local_scalar_dense", "nonzero") or (
            name == "lift_fresh" and arguments[0].dim()
        ):
            self.waits.append(name)
        is_batch_norm = name == "native_batch_norm"  # whose schema hides that it writes
        for given, formal in zip(arguments, operation._schema.arguments, strict=False):
            if is_batch_norm or (formal.alias_info and formal.alias_info.is_write):
                written = filter(torch.is_tensor, tree_leaves(given))
                self.overwritten += [(each.detach(), each.clone()) for each in written]
        result = operation(*arguments, **options or {})
        frozen = tree_map_only(torch.Tensor, torch.detach, (arguments, options or {}, result))
        self.calls.append(Call(operation, *frozen))
        return result


class Graph:
    replays = 0

    @torch.no_grad()
    def replay(self):
        Graph.replays += 1
        for operation, arguments, options, result in self.calls:
            news = tree_leaves(operation(*arguments, **options))
            for old, new in zip(tree_leaves(result), news, strict=True):
                if torch.is_tensor(old) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


@contextlib.contextmanager
def capturing(graph, *_options):
    """Leaves every tensor as it was, because a capture runs nothing."""
    with torch.random.fork_rng([]), Recorder() as recorder:
        yield
    for tensor, before in reversed(recorder.overwritten):
        tensor.copy_(before)
    assert not recorder.waits, "this capture would have left CUDA in a bad state"
    graph.calls = recorder.calls


class SyncDebugMode:
    mode = 0

    def set(self, mode):
        if mode:
            self.recorder = Recorder().__enter__()
        else:
            self.recorder.__exit__(None, None, None)
            for _ in self.recorder.waits:
                warnings.warn("called a synchronizing CUDA operation", stacklevel=1)
        self.mode = mode


def use_static_shapes(monkeypatch):
    for module in "boards", "calling", "move_network":
        monkeypatch.setattr(
            f"uttt_agents.networks.{module}.wants_static_shapes",
            lambda _tensor: not torch.onnx.is_in_onnx_export(),
        )


def use_a_fake_gpu(monkeypatch, has_bf16=False, has_graphs=True):
    """For `device="cuda"`."""
    use_static_shapes(monkeypatch)
    debugging, stream = SyncDebugMode(), Mock() if has_graphs else None
    ours = {
        "execution.hardware.checked_device": lambda name: name if name == "cpu" else DEVICE,
        "execution.hardware.has_bf16": lambda device: has_bf16 and device == DEVICE,
        "training.two_sided.accelerator.has_bf16": lambda device: has_bf16 and device == DEVICE,
        "execution.graphs.new_stream": lambda device: stream if device == DEVICE else None,
    }
    torchs = {
        "CUDAGraph": Graph,
        "graph": capturing,
        "stream": contextlib.nullcontext,
        "current_stream": lambda _device: Mock(),
        "get_sync_debug_mode": lambda: debugging.mode,
        "set_sync_debug_mode": debugging.set,
    }
    for name, fake in ours.items():
        monkeypatch.setattr(f"uttt_agents.{name}", fake)
    for name, fake in torchs.items():
        monkeypatch.setattr(torch.cuda, name, fake)
    monkeypatch.setattr(Graph, "replays", 0)
