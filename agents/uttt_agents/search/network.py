"""The champion's value network: its weights, and their evaluation in 16-bit integers.

    hidden = clip(sum of boards[b] over board b's features + turn[forced board], 0, 1) ** 2
    value = tanh(hidden @ output[forced board] + bias[forced board]), for the side to move

The first layer is summed ahead for every pattern of every board, so a position costs nine rows
and each of its children one more.
"""

import functools
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from uttt_agents.search.patterns import FEATURES, PATTERNS, pattern_features, pattern_of
from uttt_env.engine.jit import Array, kernel
from uttt_env.rules import Rules

TURNS = 10  # nine forced boards and the free move
NARROWEST, WIDEST = 16, 512
# These limits keep a pattern's row, and a unit times its output weight, within 16 bits.
LARGEST_INPUT_WEIGHT = 2.0
LARGEST_OUTPUT_WEIGHT = 1.0
_ONE = 255  # the hidden layer's 1.0
_OUTPUT_ONE = 128


class Tables(NamedTuple):
    """The network as kernels read it."""

    boards: Array  # (9, PATTERNS, width) int16
    turn: Array  # (TURNS, width) int16
    output: Array  # (TURNS, width) int16
    bias: Array  # (TURNS,) float32


def shapes(width: int) -> dict[str, tuple[int, ...]]:
    return {
        "boards": (9, FEATURES, width),
        "turn": (TURNS, width),
        "output": (TURNS, width),
        "bias": (TURNS,),
    }


@dataclass(frozen=True, eq=False)
class Network:
    """float32 weights by the names in `shapes`, with the rules and settings that made them."""

    weights: dict[str, Array]
    rules: Rules
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def width(self) -> int:
        return int(self.weights["turn"].shape[1])

    @functools.cached_property
    def tables(self) -> Tables:
        # Summing whole numbers is exact in float32, so every machine gets the same tables.
        boards = _aligned((9, PATTERNS, self.width))
        for board, weights in enumerate(self.weights["boards"]):
            boards[board] = pattern_features() @ np.rint(weights * _ONE)
        turn, output = _aligned((2, TURNS, self.width))
        turn[:] = np.rint(self.weights["turn"] * _ONE)
        output[:] = np.rint(self.weights["output"] * _OUTPUT_ONE)
        return Tables(boards, turn, output, self.weights["bias"])

    def new_hidden(self) -> Array:
        """Scratch space for `sum_boards` and `evaluate_child`."""
        return _aligned((self.width,))

    def __deepcopy__(self, _memo: object) -> "Network":
        return self  # it never changes

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.weights, self.rules, self.settings)  # without the 50 MB of tables


def _aligned(shape: tuple[int, ...]) -> Array:
    """An int16 array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    memory = np.empty(size + 32, np.int16)
    start = -memory.ctypes.data % 64 // 2
    return memory[start : start + size].reshape(shape)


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
def evaluate_child(tables: Tables, hidden: Array, old: Array, new: Array, forced: int) -> float:
    """The value of the position in which one board's row `old` has become `new`."""
    turn, output = tables.turn[forced], tables.output[forced]
    total = np.int32(0)
    for unit in range(len(hidden)):
        # The casts keep the loop in 16-bit lanes, which numba would widen to 64.
        level = np.int16(hidden[unit] - old[unit] + new[unit] + turn[unit])
        level = min(max(level, np.int16(0)), np.int16(_ONE))
        total = np.int32(total + np.int16(level * output[unit]) * level)
    logit = total * (1 / (_ONE * _ONE * _OUTPUT_ONE)) + tables.bias[forced]
    return 1 - 2 / (1 + math.exp(np.float32(2 * logit)))
