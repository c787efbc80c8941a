"""What every network has in common as an agent, whatever runs it."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.state import CELLS
from uttt_env.errors import AgentError
from uttt_env.players.agent import Agent, Batch, Opinion
from uttt_env.players.outputs import read_outputs
from uttt_env.spaces import BOARD_MAJOR

MOST_AT_ONCE = 2048  # positions in a forward pass, which bounds its memory
_ORDER_HINT = "; it masks in board-major order, so reorder its outputs with uttt_env.BOARD_MAJOR"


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
