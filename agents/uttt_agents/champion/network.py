"""The champion's value network: its weights, and their evaluation in 16-bit integers.

With f the forced board, and for the side to move:

    levels = sum of boards[b] over board b's features + sum of forced[f] over f's + turn[f]
    value = tanh(clip(levels, 0, 1) ** 2 @ output[f] + bias[f])

The first layer is summed ahead for every pattern of every board, so a position costs nine rows
and each of its children two more.
"""

import functools
import hashlib
import math
import weakref
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from uttt_agents.champion.lanes import LANES, ONE, weigh_squares
from uttt_agents.networks.patterns import NETWORK_FEATURES, PATTERNS, network_features, pattern_of
from uttt_env.arrays import Array
from uttt_env.engine.jit import kernel
from uttt_env.engine.state import ANY_BOARD, FORCED, MOVER
from uttt_env.rules import Rules
from uttt_env.support.threads import lock_for

TURNS = 10  # nine forced boards and the free move
NARROWEST, WIDEST = 16, 512
# These limits keep a pattern's row, and a unit times its output weight, within 16 bits.
LIMITS = {"boards": 4.0, "forced": 4.0, "turn": 4.0, "output": 1.0, "bias": 100.0}
_OUTPUT_ONE = 128
# The kernels round each of these weights to a whole number of 1 / scale.
SCALES = {"boards": ONE, "forced": ONE, "turn": ONE, "output": _OUTPUT_ONE}


class Tables(NamedTuple):
    """The network as kernels read it. Zeros fill each row up to a multiple of LANES."""

    boards: Array  # (9, PATTERNS, width) int16
    turn: Array  # (9 * PATTERNS + 1, width) int16: by forced board and pattern, then the free move
    output: Array  # (TURNS, width) int16
    bias: Array  # (TURNS,) float32


def shapes(width: int) -> dict[str, tuple[int, ...]]:
    return {
        "boards": (9, NETWORK_FEATURES, width),
        "forced": (9, NETWORK_FEATURES, width),
        "turn": (TURNS, width),
        "output": (TURNS, width),
        "bias": (TURNS,),
    }


@dataclass(frozen=True, eq=False)
class Network:
    """A champion's value network, as `selfplay` trains it.

    Attributes:
        weights: float32 arrays, by the names in weights.py.
        rules, settings: Those that made it.
    """

    weights: dict[str, Array]
    rules: Rules
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def width(self) -> int:
        """The number of hidden units."""
        return int(self.weights["turn"].shape[1])

    def whole_numbers(self) -> dict[str, Array]:
        """The weights as int16, as they are stored and played."""
        return {
            name: np.rint(self.weights[name] * scale).astype(np.int16)
            for name, scale in SCALES.items()
        }

    @property
    def tables(self) -> Tables:
        """The first layer, summed ahead for each pattern of a board."""
        return self._shared.tables

    @functools.cached_property
    def _shared(self) -> "_SharedTables":
        """The tables take up to 200 MB, so all copies of one network use one set."""
        content = b"".join(self.weights[name].tobytes() for name in LIMITS)
        key = hashlib.sha256(content).digest()
        with lock_for(_tables_in_use):
            return _tables_in_use.get(key) or _tables_in_use.setdefault(key, _SharedTables(self))

    def new_hidden(self) -> Array:
        """Scratch space for `sum_boards` and `evaluate_child`."""
        return _aligned_zeros((), self.width)

    def __deepcopy__(self, _memo: object) -> "Network":
        return self  # it never changes

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.weights, self.rules, self.settings)  # without the large tables


class _SharedTables:
    """Wraps the tables, because a tuple cannot be weakly referenced."""

    def __init__(self, network: Network) -> None:
        # Summing whole numbers is exact in float32, so every machine gets the same tables.
        whole = {name: array.astype(np.float32) for name, array in network.whole_numbers().items()}
        width = network.width
        boards = _aligned_zeros((9, PATTERNS), width)
        turn, output = _aligned_zeros((9 * PATTERNS + 1,), width), _aligned_zeros((TURNS,), width)
        for board in range(9):
            boards[board, :, :width] = network_features() @ whole["boards"][board]
            forced = turn[board * PATTERNS : (board + 1) * PATTERNS, :width]
            forced[:] = network_features() @ whole["forced"][board] + whole["turn"][board]
        turn[-1, :width] = whole["turn"][ANY_BOARD]
        output[:, :width] = whole["output"]
        self.tables = Tables(boards, turn, output, network.weights["bias"])


_tables_in_use: weakref.WeakValueDictionary[bytes, _SharedTables] = weakref.WeakValueDictionary()


def _aligned_zeros(rows: tuple[int, ...], width: int) -> Array:
    """int16 rows that start on cache lines, so that no vector load straddles two."""
    padded_width = math.ceil(width / LANES) * LANES
    size = math.prod(rows) * padded_width
    memory = np.zeros(size + LANES, np.int16)
    lanes_past_a_line = (memory.ctypes.data // memory.itemsize) % LANES
    start = (LANES - lanes_past_a_line) % LANES
    return memory[start : start + size].reshape(*rows, padded_width)


@kernel
def sum_boards(tables: Tables, state: Array, player: int, hidden: Array) -> None:
    """The nine boards' share of the hidden layer, from `player`'s side."""
    for unit in range(len(hidden)):
        hidden[unit] = 0
    for board in range(0, 9, 3):
        left = tables.boards[board, pattern_of(state, player, board)]
        middle = tables.boards[board + 1, pattern_of(state, player, board + 1)]
        right = tables.boards[board + 2, pattern_of(state, player, board + 2)]
        for unit in range(len(hidden)):
            hidden[unit] += left[unit] + middle[unit] + right[unit]


@kernel
def evaluate_child(tables: Tables, hidden: Array, parent: Array, child: Array, board: int) -> float:
    """The value of `child`, which differs in `board` from `parent`, whose sum is `hidden`."""
    player, forced = child[MOVER] & 1, child[FORCED]
    old = tables.boards[board, pattern_of(parent, player, board)]
    new = tables.boards[board, pattern_of(child, player, board)]
    pattern = 0 if forced == ANY_BOARD else pattern_of(child, player, forced)
    turn = tables.turn[forced * PATTERNS + pattern]
    total = weigh_squares(hidden, old, new, turn, tables.output[forced])
    return _tanh(np.float32(total) * np.float32(1 / (ONE**2 * _OUTPUT_ONE)) + tables.bias[forced])


@kernel
def _tanh(logit: np.float32) -> float:
    """tanh within 0.002 and without a library call, from the Taylor series of sinh."""
    square = logit * logit
    sinh = logit * (np.float32(1) + square * (np.float32(1 / 6) + square * np.float32(1 / 100)))
    return float(sinh / math.sqrt(np.float32(1) + sinh * sinh))
