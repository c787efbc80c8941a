"""Networks as `.npz` files without pickles.

`about` is JSON text with "format", "version", "rules" and "settings". The other arrays are:

    array           shape           in model.npz       largest weight
    boards, forced  (9, 67, width)  int16, in 255ths   4
    turn            (10, width)     int16, in 255ths   4
    output          (10, width)     int16, in 128ths   1
    bias            (10,)           float32            100

Any array may be float32, as all are in a checkpoint.
"""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from uttt_agents.champion import network as net
from uttt_agents.champion.network import Network
from uttt_agents.storage.archives import read_arrays, write_arrays
from uttt_agents.storage.migrations import weights_from_version_1
from uttt_env.arrays import Array
from uttt_env.errors import AgentError, FileError
from uttt_env.rules import PRESETS, Rules, preset_for
from uttt_env.support import files

FORMAT, VERSION = "uttt-weights", 2
SHIPPED = Path(__file__).with_name("shipped")  # a file for each preset; they never change


def save_network(network: Network, path: Path) -> None:
    """A small file, with the weights rounded as the kernels would round them."""
    write_arrays(path, _about(network), network.weights | network.whole_numbers(), compress=True)


def save_checkpoint(network: Network, path: Path, extra_arrays: dict[str, Array]) -> None:
    write_arrays(path, _about(network), network.weights | extra_arrays)


def _about(network: Network) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "version": VERSION,
        "rules": network.rules.to_json(),
        "settings": network.settings,
    }


def load_network(path: Path) -> Network:
    """A network that is safe to hand to the kernels."""
    return load_checkpoint(path)[0]


_load_once = functools.cache(load_network)


def shipped_network(rules: Rules) -> Network:
    if preset := preset_for(rules):
        return _load_once(SHIPPED / f"{preset}.npz")
    raise AgentError(
        f"champion has weights for {', '.join(PRESETS)}, but none for {rules}; "
        "use mcts, or make some with uttt_agents.selfplay"
    )


def load_checkpoint(path: Path) -> tuple[Network, dict[str, Array]]:
    """The network, and all the file's arrays."""
    with files.reading(path):
        about, arrays = read_arrays(path, FORMAT)
        about = files.check_document(about, FORMAT, VERSION)
        rules = Rules.from_json(files.field(about, "rules", dict))
        weights = _checked_weights(
            weights_from_version_1(arrays) if about["version"] == 1 else arrays
        )
        return Network(weights, rules, files.field(about, "settings", dict)), arrays


def _checked_weights(arrays: dict[str, Array]) -> dict[str, Array]:
    for name in net.LIMITS:
        if name not in arrays:
            raise FileError(f'the array "{name}" is missing')
    width = arrays["turn"].shape[-1] if arrays["turn"].ndim else 0
    if not net.NARROWEST <= width <= net.WIDEST:
        raise FileError(f'"turn" is {width} wide, not {net.NARROWEST} to {net.WIDEST}')
    weights = {}
    for name, shape in net.shapes(width).items():
        array = arrays[name]
        if array.dtype == np.int16 and name in net.SCALES:
            array = array.astype(np.float32) / net.SCALES[name]
        if array.shape != shape or array.dtype != np.float32:
            raise FileError(f'"{name}" must be float32 {shape}, not {array.dtype} {array.shape}')
        if not np.isfinite(array).all():
            raise FileError(f'"{name}" holds values that are not finite')
        if np.abs(array).max() > net.LIMITS[name]:
            raise FileError(f'"{name}" holds values beyond ±{net.LIMITS[name]:g}')
        weights[name] = array
    return weights
