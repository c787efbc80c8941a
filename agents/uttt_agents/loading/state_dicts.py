"""`state_dict`s in files: those of `torch.save`, of an SB3 model and of a run's checkpoint."""

import io
import itertools
import os
import re
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from uttt_agents.storage.archives import opened_archive
from uttt_agents.storage.checkpoints import Checkpoint
from uttt_agents.storage.migrations import migrated_policy
from uttt_env.errors import FileError, extra
from uttt_env.players.names import file_kind
from uttt_env.players.torch_agent import unwrapped
from uttt_env.rules import Rules
from uttt_env.support import files

_HOW_TO_SAVE = 'save the weights alone, with torch.save(model.state_dict(), "weights.pt")'
_SB3_POLICY = "stable_baselines3.common.policies.BasePolicy"  # named by the file of `policy.save`
_AVERAGED = "n_averaged"  # the counter that `AveragedModel` adds
_SHOWN_KEYS, _DEEPEST = 3, 4

StateDict = Mapping[str, Any]
Tensors = dict[str, Tensor]


class _Inert:
    """Stands in for an object beside the weights, such as the arguments of a training script."""

    def __init__(self, *_arguments: object) -> None: ...

    def __setstate__(self, _state: object) -> None: ...


# `weights_only` puts items into plain lists and dicts alone, so these cannot be inert.
_CONTAINERS: dict[str, Callable[..., object]] = {
    "collections.deque": lambda *_: [],
    "collections.defaultdict": lambda *_: {},
}


@dataclass(frozen=True)
class TorchFile:
    """The `state_dicts` of a file, each by the keys that lead to it, and what an export adds."""

    path: Path
    state_dicts: dict[str, StateDict]
    rules: Rules | None
    teachers: tuple[str, ...]

    @classmethod
    def read(cls, path: Path, key: str | None = None) -> "TorchFile":
        if path.is_dir() or file_kind(path) in (".npz", ".onnx"):
            raise FileError(
                f"{path}: weights are a file of torch.save; a run's folder or an ONNX file plays "
                "by its name alone, and `uttt export RUN FILE.pt` gives its weights"
            )
        files.check_readable(path)
        with files.reading(path):
            if not (found := dict(_state_dicts(content := _read(path)))):
                raise FileError(f"it holds no state_dict; {_HOW_TO_SAVE}")
            if key is not None and key not in found:
                raise FileError(f"it has no state_dict under {key!r}, but under {[*found]}")
            chosen = found if key is None else {key: found[key]}
            return cls(path, chosen, *_origin(content))

    def fill(self, network: nn.Module) -> None:
        """Load the one `state_dict` that fits the network."""
        network = unwrapped(network)
        own = network.state_dict()
        found = {key: _renamed(each, own) for key, each in self.state_dicts.items()}
        faults = {key: len(_differences(each, own)) for key, each in found.items()}
        self.check_one_is_meant({key: found[key] for key in found if not faults[key]})
        with files.reading(self.path):
            fill(network, found[min(faults, key=faults.__getitem__)])

    def check_one_is_meant(self, fitting: Mapping[str, StateDict]) -> None:
        if not all(itertools.starmap(_are_equal, itertools.pairwise(fitting.values()))):
            raise FileError(
                f"{self.path}: the weights under {' and '.join(map(repr, fitting))} all fit; "
                f"name those that you mean, as in {self.path}:{next(iter(fitting))}"
            )


def write_state_dict(
    path: Path, weights: StateDict, rules: Rules | None, teachers: Iterable[str]
) -> None:
    """The rest goes where torch keeps its own notes, so the file stays a plain `state_dict`."""
    content = OrderedDict((key, each.cpu()) for key, each in weights.items())
    origin = {"uttt_rules": rules and rules.to_json(), "uttt_teachers": [*teachers]}
    vars(content)["_metadata"] = {"": origin}
    with files.atomic_write(path) as file:
        torch.save(content, file)


def _origin(content: object) -> tuple[Rules | None, tuple[str, ...]]:
    match getattr(content, "_metadata", None):
        case {"": {"uttt_rules": rules, "uttt_teachers": [*teachers]}}:
            return None if rules is None else Rules.from_json(rules), tuple(map(str, teachers))
    return None, ()


def _are_equal(first: StateDict, second: StateDict) -> bool:
    tensors = (key for key, each in first.items() if torch.is_tensor(each))
    return first.keys() == second.keys() and all(first[key].equal(second[key]) for key in tensors)


def fill(network: nn.Module, stored: StateDict) -> None:
    """Load `stored` whole, or else leave the network as it is and name what does not fit."""
    own = network.state_dict()
    if faults := _differences(stored := _renamed(stored, own), own):
        more = len(faults) - _SHOWN_KEYS
        listed = "; ".join(faults[:_SHOWN_KEYS]) + f"; and {more} more" * (more > 0)
        raise FileError(f"its weights do not fit the network: {listed}")
    network.load_state_dict(stored)


def _read(path: Path) -> Any:
    if path.suffix.lower() == ".safetensors":
        return _read_safetensors(path)
    try:
        foreign = _foreign_names(path)
        stand_ins: list[Any] = [(_CONTAINERS.get(name, _Inert), name) for name in foreign]
        with torch.serialization.safe_globals(stand_ins):
            content = torch.load(path, map_location="cpu", weights_only=True)
        if _SB3_POLICY in foreign:
            return part_of(parts_of_policy(content["state_dict"]), "network")
        return content
    except FileError:
        raise
    except Exception as error:  # unpickling can raise anything
        raise FileError(
            f"it is damaged, or holds more than weights ({type(error).__name__}); {_HOW_TO_SAVE}"
        ) from error


def _read_safetensors(path: Path) -> StateDict:
    with extra("export"):
        from safetensors import SafetensorError
        from safetensors.torch import load_file
    try:
        return load_file(path)
    except SafetensorError as error:
        raise FileError(f"it is damaged: {error}") from error


def _foreign_names(path: Path) -> list[str]:
    """The classes and functions that the file names, and that `weights_only` would refuse."""
    if not zipfile.is_zipfile(path):  # the format before torch 1.6
        return []
    with opened_archive(path):  # which checks its size
        pass
    names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    if _SB3_POLICY not in names and any(name.startswith("torch.nn.modules.") for name in names):
        raise FileError(f"it holds a pickled module, whose loading could run code; {_HOW_TO_SAVE}")
    return names


def _state_dicts(content: Any, place: tuple[str, ...] = ()) -> Iterator[tuple[str, StateDict]]:
    """Each mapping from names to tensors, with the keys that lead to it."""
    if isinstance(content, tuple | list):
        content = dict(enumerate(content))
    if not isinstance(content, Mapping) or len(place) > _DEEPEST:
        return
    weights = {key: each for key, each in content.items() if _is_weight(key, each)}
    if weights:
        yield "/".join(place), weights
    for key, inner in content.items():
        yield from _state_dicts(inner, (*place, str(key)))


def _is_weight(key: object, value: object) -> bool:
    return isinstance(key, str) and (torch.is_tensor(value) or key.endswith("_extra_state"))


def _renamed(stored: StateDict, own: StateDict) -> StateDict:
    """`stored` under the network's own keys. Either may have a wrapper's prefix, as "module."."""
    own_keys = {_uncompiled(key): key for key in own}
    plain = {_uncompiled(key): each for key, each in stored.items()}
    if not any(key.endswith(_AVERAGED) for key in own):
        plain = {key: each for key, each in plain.items() if key.split(".")[-1] != _AVERAGED}
    readings = (
        {wanted + key.removeprefix(given): each for key, each in plain.items()}
        for given, wanted in itertools.product(_prefixes(plain), _prefixes(own_keys))
    )
    best = max(readings, key=lambda reading: len(reading.keys() & own_keys))
    return {own_keys.get(key, key): each for key, each in best.items()}


def _prefixes(keys: Iterable[str]) -> list[str]:
    """Every dotted prefix that all keys share, beginning with the empty one."""
    shared = os.path.commonprefix(list(keys))  # noqa: RUF071  (keys, not paths)
    return ["", *(shared[: dot.end()] for dot in re.finditer(r"\.", shared))]


def _uncompiled(key: str) -> str:
    return key.replace("_orig_mod.", "")


def _differences(stored: StateDict, own: StateDict) -> list[str]:
    """What does not fit. An unknown key comes second, so that a shortened list still has one."""
    faults = []
    for key, weights in own.items():
        if key not in stored:
            faults.append(f"the file lacks {key}")
        elif _has_shape(weights) and stored[key].shape != weights.shape:
            faults.append(f"{key} is {tuple(stored[key].shape)}, not {tuple(weights.shape)}")
    extra = [f"the network lacks {key}" for key in stored if key not in own]
    return faults[:1] + extra[:1] + faults[1:] + extra[1:]


def _has_shape(weights: object) -> bool:
    return torch.is_tensor(weights) and not nn.parameter.is_lazy(weights)


def part_of(tensors: Tensors, prefix: str) -> Tensors:
    start = f"{prefix}."
    return {key.removeprefix(start): each for key, each in tensors.items() if key.startswith(start)}


def tensors_of(checkpoint: Checkpoint) -> Tensors:
    try:
        return {name: torch.tensor(each) for name, each in checkpoint.arrays.items()}
    except (TypeError, ValueError) as error:
        raise FileError(f"damaged model: {error}") from error


def state_in_zip(path: Path, name: str) -> dict[str, Any]:
    """The `state_dict` of an SB3 model's "policy" or "policy.optimizer"."""
    with opened_archive(path) as archive:
        state = torch.load(io.BytesIO(archive.read(f"{name}.pth")), "cpu", weights_only=True)
        return {str(key): each for key, each in dict(state).items()}


def parts_of_policy(state: Mapping[str, Any]) -> Tensors:
    """An SB3 policy's "network." and any "critic.". One without those is itself the network."""
    policy = {
        key: each for key, each in migrated_policy({**state}).items() if torch.is_tensor(each)
    }
    for parts in policy, part_of(policy, "q_net"):
        if part_of(parts, "network"):
            return parts
    return {f"network.{name}": each for name, each in policy.items()}
