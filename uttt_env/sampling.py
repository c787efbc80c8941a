"""Drawing legal actions for a whole batch of masks."""

import numpy as np
from numpy.typing import ArrayLike

from uttt_env.arrays import Array
from uttt_env.engine.jit import kernel
from uttt_env.engine.state import CELLS
from uttt_env.errors import OptionError


def sample_legal_actions(masks: ArrayLike, rng: np.random.Generator | int | None = None) -> Array:
    """A uniformly drawn legal action for each mask; 0 for an empty mask.

    Args:
        masks: (..., 81), not 0 where a move is legal. The result has the shape (...).
        rng: A NumPy generator or a seed.
    """
    masks = np.asarray(masks)
    if masks.shape[-1:] != (CELLS,) or masks.dtype.kind not in "biuf":
        raise OptionError(
            f"masks must be numbers of shape (..., 81), not {masks.dtype} {masks.shape}"
        )
    if masks.dtype.kind in "if" and masks.size and not masks.min() >= 0:
        raise OptionError(
            "masks must be 1 for a legal move and 0 for another, but these hold negative numbers "
            "or NaN; for a mask that is added to logits, pass masks == 0"
        )
    flags = np.ascontiguousarray(masks != 0).reshape(-1, CELLS).view(np.uint8)
    actions = np.empty(len(flags), np.int64)
    _pick(flags, np.random.default_rng(rng).random(len(flags)), actions)
    return actions.reshape(masks.shape[:-1])


@kernel
def _pick(flags: Array, draws: Array, actions: Array) -> None:
    for game in range(len(flags)):
        total = 0
        for cell in range(CELLS):
            total += flags[game, cell]
        rank = int(draws[game] * total)
        # Counting the cells before the chosen one needs no branch that could be mispredicted.
        seen = before = 0
        for cell in range(CELLS):
            seen += flags[game, cell]
            before += seen <= rank
        actions[game] = before % CELLS
