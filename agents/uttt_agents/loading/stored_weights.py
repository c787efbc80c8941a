"""A network's weights in whatever holds them: a run, an SB3 model, an ONNX export or a `.pt`."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
from torch import nn

from uttt_agents.loading.state_dicts import (
    Tensors,
    TorchFile,
    fill,
    part_of,
    parts_of_policy,
    state_in_zip,
    tensors_of,
)
from uttt_agents.networks.move_network import MoveNetwork
from uttt_agents.storage.checkpoints import Checkpoint, checkpoint_in
from uttt_env.errors import FileError, extra
from uttt_env.players.names import TORCH_FILES, file_kind, weights_and_key
from uttt_env.support import files

_ONLY_IN_THE_BUILT_IN_NETWORK = "from_relations.weight"

Network = TypeVar("Network", bound=MoveNetwork)


@dataclass(frozen=True)
class StoredWeights:
    """`tensors` has a module's `state_dict` under "network.", and any critic's under "critic."."""

    path: Path
    tensors: Tensors
    torch_file: TorchFile | None = None

    @classmethod
    def read(cls, name: str | os.PathLike[str]) -> "StoredWeights":
        path, key = weights_and_key(name)
        files.check_readable(path := _weights_file(path))
        if (kind := file_kind(path)) in TORCH_FILES:
            file = TorchFile.read(path, key)
            return cls(path, _in_torch_file(file), file)
        if key is not None:
            raise FileError(f"{path}: it holds one network, so leave out :{key}")
        if kind == ".npz":
            checkpoint = Checkpoint.read(path)
            with files.reading(path):
                return cls(path, tensors_of(checkpoint))
        with files.reading(path):
            if kind == ".onnx":
                return cls(path, _in_export(path))
            return cls(path, parts_of_policy(state_in_zip(path, "policy")))

    @property
    def board_shape(self) -> dict[str, int] | None:
        """The arguments of `BoardNetwork`, if these are its weights."""
        keys = [key for key in self.tensors if key.startswith("network.")]
        marker = next((key for key in keys if key.endswith(_ONLY_IN_THE_BUILT_IN_NETWORK)), None)
        if marker is None or self.tensors[marker].dim() != 2:
            return None
        blocks = {found[1] for key in keys if (found := re.search(r"\.blocks\.([0-9]+)\.", key))}
        messages = any(key.endswith(".hear.weight") for key in keys)
        return {"channels": len(self.tensors[marker]), "blocks": len(blocks), "messages": +messages}

    def board_network(self, kind: type[Network]) -> Network:
        if (shape := self.board_shape) is None:
            raise FileError(f"{self.path}: these are not the weights of the built-in network")
        with files.reading(self.path), torch.random.fork_rng([]):
            network = kind(shape["channels"], shape["blocks"], bool(shape["messages"]))
        self.fill(network)
        return network

    def fill(self, module: nn.Module, part: str = "network") -> None:
        """Load that part whole, or else leave `module` as it is and say what does not fit."""
        stored = part_of(self.tensors, part)
        if any(each.isnan().any() for each in stored.values()):
            raise FileError(f"{self.path}: its weights are not finite")
        if self.torch_file:
            self.torch_file.fill(module)  # of several, it takes those that fit
            return
        if self.path.suffix.lower() == ".onnx":
            stored = _as_state_dict(stored, module)
        with files.reading(self.path):
            fill(module, stored)


def _weights_file(path: Path) -> Path:
    """The file itself, or the checkpoint of a run's folder."""
    if path.is_dir():
        if not checkpoint_in(path).exists():
            raise FileError(f"{path}: it holds no run of uttt train")
        return checkpoint_in(path)
    if file_kind(path) not in (".zip", ".onnx", ".npz", *TORCH_FILES):
        raise FileError(
            f"{path}: weights come from a run's folder, or from a .zip, .onnx or .pt file"
        )
    return path


def _in_torch_file(file: TorchFile) -> Tensors:
    file.check_one_is_meant(
        {
            place: state
            for place, state in file.state_dicts.items()
            if any(key.endswith(_ONLY_IN_THE_BUILT_IN_NETWORK) for key in state)
        }
    )
    return {
        ".".join(filter(None, ["network", place, key])): each
        for place, state in file.state_dicts.items()
        for key, each in state.items()
        if torch.is_tensor(each)
    }


def _in_export(path: Path) -> Tensors:
    with extra("export"):
        import onnx
    try:
        graph = onnx.load(path, load_external_data=False).graph
        stored = (each for each in graph.initializer if each.name.startswith("network."))
        tensors = {
            each.name: torch.tensor(onnx.numpy_helper.to_array(each))
            for each in stored
            if not onnx.external_data_helper.uses_external_data(each)
        }
    except Exception as error:  # protobuf, onnx and NumPy each raise kinds of their own
        raise FileError(f"damaged ONNX model: {error}") from error
    if not tensors:
        raise FileError("its weights have lost their names; give the run's folder or a .pt file")
    # Tracing stores weights that happen to be equal once, and the others as aliases.
    aliases = (node for node in graph.node if node.op_type == "Identity")
    return tensors | {n.output[0]: tensors[n.input[0]] for n in aliases if n.input[0] in tensors}


def _as_state_dict(exported: Tensors, module: nn.Module) -> Tensors:
    """An export holds the module's constant tables too, but not BatchNorm's counter."""
    own = module.state_dict()
    tables = dict(module.named_buffers(remove_duplicate=False)).keys() - own.keys()
    counters = {key: each for key, each in own.items() if key.endswith("num_batches_tracked")}
    return counters | {key: each for key, each in exported.items() if key not in tables}
