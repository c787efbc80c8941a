"""What every network has in common as an agent, whatever runs it."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.state import CELLS
from uttt_env.errors import AgentError
from uttt_env.players.agent import Agent, Batch, Opinion


class NetworkAgent(Agent):
    """Plays the legal move with the highest logit, with one forward pass for a batch."""

    @abstractmethod
    def outputs(self, planes: Array) -> Sequence[Array]:
        """The logits, and values if there are any, for int8 planes (n, 6, 9, 9)."""

    def act(self, batch: Batch) -> Array:
        planes, masks = batch.observe()
        logits = self._checked_outputs(planes, masks)[0]
        return np.asarray(np.where(masks, logits, -np.inf).argmax(axis=1))

    def opinion(self, batch: Batch) -> Opinion:
        planes, masks = batch.observe()
        logits, values = self._checked_outputs(planes, masks)
        probabilities = _probabilities(logits, masks)
        if values is not None and values.shape[1] == CELLS:
            values = probabilities * np.where(masks, values, 0)
        return Opinion(probabilities, None if values is None else values.sum(axis=1))

    def _checked_outputs(self, planes: Array, masks: Array) -> tuple[Array, Array | None]:
        """Logits (n, 81), and values (n, 1) or (n, 81)."""
        outputs = self.outputs(planes)
        check_shapes(self.name, [output.shape for output in outputs], len(planes))
        logits, *values = (output.reshape(len(planes), -1) for output in outputs)
        for output in logits, *values:
            # A network may mask by itself, so what it says of illegal moves is not read.
            if not np.isfinite(output[masks] if output.shape == masks.shape else output).all():
                raise AgentError(f"agent {self.name!r} gave outputs that are not finite")
        return logits, values[0] if values else None


def check_shapes(name: str, shapes: Sequence[tuple[int, ...]], count: int) -> None:
    moves = (count, CELLS)
    if list(shapes) not in ([moves], [moves, (count,)], [moves, (count, 1)], [moves, moves]):
        returned = " and ".join(map(str, shapes)) or "nothing"
        raise AgentError(
            f"agent {name!r} must return logits (n, 81), or those and values (n,), (n, 1) or "
            f"(n, 81), but for n = {count} it returned {returned}"
        )


def _probabilities(logits: Array, masks: Array) -> Array:
    ends_in_softmax = (logits >= 0).all() and np.allclose(logits.sum(axis=1), 1, atol=1e-4)
    if ends_in_softmax:
        logits = np.log(logits.astype(np.float64) + 1e-300)
    logits = np.where(masks, logits.astype(np.float64), -np.inf)
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
