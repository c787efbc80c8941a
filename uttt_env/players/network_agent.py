"""What every network has in common, whatever runs it: reading its outputs, and playing by them.

The functions take NumPy arrays and torch tensors alike, for play, training and exports.
"""

import re
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.state import CELLS
from uttt_env.errors import AgentError
from uttt_env.players.agent import Agent, Batch, Opinion
from uttt_env.spaces import BOARD_MAJOR

MOST_AT_ONCE = 2048  # positions in a forward pass, which bounds its memory
_ORDER_HINT = "; it masks in board-major order, so reorder its outputs with uttt_env.BOARD_MAJOR"
_ROUNDING = 0.02  # probabilities in fp16 or bf16 add up to 1 only within about half of this
_LEAST_PROBABILITY = 1e-36  # its logarithm still has a finite gradient in float32
_TEMPERATURE = 1 / 64  # for a softmax of action values; a power of two keeps their order
_NAMES_VALUES = re.compile(r"val|critic|(?<![a-z])(qs?|v|vf)(?![a-z])")
_NAMES_LOGITS = re.compile(r"logit|polic|prob|prior|actor|(?<![a-z])(pi?)(?![a-z])")


class NetworkAgent(Agent):
    """Plays the legal move with the highest logit."""

    @abstractmethod
    def outputs(self, planes: Array) -> Sequence[Array]:
        """What the network returns for int8 planes (n, 6, 9, 9)."""

    def act(self, batch: Batch) -> Array:
        parts = forward_passes(batch)
        return np.concatenate([self.checked_outputs(part)[0].argmax(axis=1) for part in parts])

    def opinion(self, batch: Batch) -> Opinion:
        return NetworkAgent.act_with_opinion(self, batch)[1]

    def act_with_opinion(self, batch: Batch) -> tuple[Array, Opinion]:
        outputs = map(self.checked_outputs, forward_passes(batch))
        parts = [(logits.argmax(axis=1), *_opinion(logits, values)) for logits, values in outputs]
        actions, probabilities, values = (
            column[0] if len(column) == 1 or column[0] is None else np.concatenate(column)
            for column in zip(*parts, strict=True)
        )
        return actions, Opinion(probabilities, values)

    def unmasked_probabilities(self, batch: Batch) -> Array:
        """(n, 81), with what it gives to illegal moves."""
        logits, _ = read_outputs(self.name, self.outputs(batch.observe()[0]), len(batch))
        return _opinion(logits, None).probabilities

    def checked_outputs(self, batch: Batch) -> tuple[Array, Array | None]:
        """Logits, and values (n, 1) or (n, 81). An illegal move has -inf and 0."""
        planes, masks = batch.observe()
        logits, values = read_outputs(self.name, self.outputs(planes), len(batch))
        # A network may mask by itself, so what it says of illegal moves is not read.
        if values is not None and values.shape[1] == CELLS:
            values = np.where(masks, values, 0)
        if not (np.isfinite(logits[masks]).all() and (values is None or np.isfinite(values).all())):
            hint = _ORDER_HINT * np.array_equal(np.isfinite(logits[:, BOARD_MAJOR]), masks)
            raise AgentError(f"agent {self.name!r} gave outputs that are not finite{hint}")
        return np.where(masks, logits, -np.inf), values


def forward_passes(batch: Batch) -> list[Batch]:
    """The batch in parts that a network can take at once."""
    if len(batch) <= MOST_AT_ONCE:
        return [batch]
    parts = (slice(at, at + MOST_AT_ONCE) for at in range(0, len(batch), MOST_AT_ONCE))
    return [Batch(batch.rules, batch.states[rows], batch.streams[rows]) for rows in parts]


def _opinion(logits: Array, values: Array | None) -> Opinion:
    weights = np.exp(logits.astype(np.float64) - logits.max(axis=1, keepdims=True))
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    if values is not None and values.shape[1] == CELLS:
        values = probabilities * values
    return Opinion(probabilities, None if values is None else values.sum(axis=1))


class Heads(NamedTuple):
    """Which of a network's outputs is which."""

    policy: int
    value: int | None
    ends_in_softmax: bool

    @classmethod
    def of(
        cls, agent: str, outputs: Sequence[Any], count: int, known: "Heads | None" = None
    ) -> "Heads":
        """For the outputs for `count` positions. Of two with 81 columns, the policy is first.

        With the `known` heads of an earlier call, only shapes are read, so no GPU is waited for.
        """
        shapes = [tuple(output.shape) for output in outputs]
        widths = [_width(shape, count) for shape in shapes]
        if widths not in ([CELLS], [CELLS, 1], [1, CELLS], [CELLS, CELLS]):
            returned = " and ".join(map(str, shapes)) or "nothing"
            raise AgentError(
                f"agent {agent!r} must return logits (n, 81), or those and values (n,), (n, 1) or "
                f"(n, 81), but for n = {count} it returned {returned}"
            )
        policy = widths.index(CELLS)
        value = 1 - policy if len(outputs) == 2 else None
        is_softmax = known.ends_in_softmax if known else _are_probabilities(outputs[policy])
        return cls(policy, value, is_softmax)

    def logits(self, outputs: Sequence[Any]) -> Any:
        scores = outputs[self.policy]
        if not self.ends_in_softmax:
            return scores
        scores = scores.clip(min=_LEAST_PROBABILITY)
        return np.log(scores) if isinstance(scores, np.ndarray) else scores.log()

    def read(self, outputs: Sequence[Any], count: int) -> tuple[Any, Any | None]:
        values = None if self.value is None else outputs[self.value].reshape(count, -1)
        return self.logits(outputs).reshape(count, CELLS), values


def read_outputs(agent: str, outputs: Sequence[Any], count: int) -> tuple[Any, Any | None]:
    """Logits (n, 81), and values (n, 1) or (n, 81) if there are any, from float32 or wider."""
    return Heads.of(agent, outputs, count).read(outputs, count)


def of_action_values(values: Any) -> tuple[Any, Any]:
    """Logits and values for a DQN. Taken as logits, its values would give a nearly even policy."""
    return values / _TEMPERATURE, values


def policy_first(names: Sequence[str]) -> list[int]:
    """An order for named outputs. Those whose names say nothing keep theirs."""
    return sorted(range(len(names)), key=lambda index: role(names[index]))


def role(name: str) -> int:
    """-1 for the name of a policy, 1 for that of values, and otherwise 0."""
    name = name.lower()
    return bool(_NAMES_VALUES.search(name)) - bool(_NAMES_LOGITS.search(name))


def _width(shape: tuple[int, ...], count: int) -> int | None:
    """How many numbers an output has for each position."""
    if count == 1 and len(shape) < 2:  # as `squeeze()` leaves it
        return shape[0] if shape else 1
    if shape == (count,):
        return 1
    return shape[1] if len(shape) == 2 and shape[0] == count else None


def _are_probabilities(scores: Any) -> bool:
    return bool(scores.min() >= 0 and abs(scores.sum(-1) - 1).max() <= _ROUNDING)
