"""The weights of `FILE.py:NAME:WEIGHTS`: a `state_dict`, as `torch.save` wrote it."""

import itertools
import os
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from uttt_env.errors import FileError, UtttWarning
from uttt_env.players.torch_modules import unwrapped
from uttt_env.support import files
from uttt_env.support.extras import extra

_HOW_TO_SAVE = 'save the weights alone, with torch.save(model.state_dict(), "weights.pt")'
_USUAL_PLACES = "state_dict", "model_state_dict", "model"
_AVERAGED = "n_averaged"  # the counter that `AveragedModel` adds
_SHOWN_KEYS, _DEEPEST = 3, 4

StateDict = Mapping[str, Any]


class _Inert:
    """Stands in for an object beside the weights, such as the arguments of a training script."""

    def __init__(self, *_arguments: object) -> None: ...

    def __setstate__(self, _state: object) -> None: ...


# `weights_only` puts items into plain lists and dicts alone, so these cannot be inert.
_CONTAINERS: dict[str, Callable[..., object]] = {
    "collections.deque": lambda *_: [],
    "collections.defaultdict": lambda *_: {},
}


def load_weights(network: nn.Module, path: Path) -> None:
    """Fill `network` from a file that holds its `state_dict`, alone or within a checkpoint."""
    if path.is_dir() or path.suffix.lower() in (".npz", ".onnx"):
        raise FileError(
            f"{path}: weights are a file of torch.save; a run's folder or an ONNX file plays by "
            "its name alone, and `uttt export RUN FILE.pt` gives its weights"
        )
    network = unwrapped(network)
    own = network.state_dict()
    files.check_readable(path)
    with files.reading(path):
        found = {place: _renamed(each, own) for place, each in state_dicts_in(path).items()}
        faults = {place: _differences(each, own) for place, each in found.items()}
        place = min(found, key=lambda each: (len(faults[each]), each not in _USUAL_PLACES))
        fill(network, found[place])
    if others := [each for each in found if each != place and not faults[each]]:
        choice = f"{path}: the weights under {place!r} are used, not those under {others[0]!r}"
        warnings.warn(choice, UtttWarning, stacklevel=1)


def state_dicts_in(path: Path) -> dict[str, StateDict]:
    """Each by the keys that lead to it."""
    if not (found := dict(_state_dicts(_read(path)))):
        raise FileError(f"it holds no state_dict; {_HOW_TO_SAVE}")
    return found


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
            return torch.load(path, map_location="cpu", weights_only=True)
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
    with zipfile.ZipFile(path) as archive:
        files.check_model_archive(archive, path)
    names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    if any(name.startswith("torch.nn.modules.") for name in names):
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
    """Those that all keys share, from the empty one on."""
    shared = os.path.commonprefix(list(keys))  # noqa: RUF071  (keys, not paths)
    return ["", *(shared[: dot.end()] for dot in re.finditer(r"\.", shared))]


def _uncompiled(key: str) -> str:
    return key.replace("_orig_mod.", "")


def _differences(stored: StateDict, own: StateDict) -> list[str]:
    """In the network's order, with the first key that it lacks in second place."""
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
