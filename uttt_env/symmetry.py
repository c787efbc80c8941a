"""The eight symmetries of the board, for data augmentation.

Symmetry k mirrors left and right if k >= 4, then turns anticlockwise k % 4 times; 0 changes
nothing. Each function takes one item or a batch, and one symmetry or one for each item.
"""

import numpy as np
from numpy.typing import ArrayLike

from uttt_env.arrays import Array
from uttt_env.engine.jit import kernel
from uttt_env.engine.observe import OBSERVATION_SIZE, PLANES
from uttt_env.engine.state import CELLS
from uttt_env.engine.symmetries import ACTION_SOURCES, ACTION_TARGETS
from uttt_env.errors import InvalidActionError, OptionError
from uttt_env.spaces import Observation

COUNT = 8
INVERSE = np.array([0, 3, 2, 1, 4, 5, 6, 7])  # INVERSE[k] undoes k


def transform_actions(actions: ArrayLike, symmetry: ArrayLike) -> Array:
    """Where a symmetry of the board takes each action.

    Args:
        actions: Integers from 0 to 80, of any shape.
        symmetry: One number k from 0 to 7, or one for each action. It mirrors left and right if
            k >= 4, and then turns anticlockwise k % 4 times.

    >>> from uttt_env import transform_actions
    >>> transform_actions([0, 40], symmetry=4)
    array([ 8, 40])
    """
    actions = np.asarray(actions)
    if actions.dtype.kind not in "iu" or ((actions < 0) | (actions >= CELLS)).any():
        raise InvalidActionError("actions must be integers from 0 to 80")
    return np.asarray(ACTION_TARGETS[_checked(symmetry, actions.shape), actions], np.int64)


def transform_masks(masks: ArrayLike, symmetry: ArrayLike) -> Array:
    """Masks under a symmetry of the board.

    Args:
        masks: (..., 81), or anything else with a number for each action, such as logits.
        symmetry: As for `transform_actions`: one, or one for each mask.
    """
    return _transform(np.asarray(masks), symmetry, [(CELLS,)])


def transform_observations(observations: Observation, symmetry: ArrayLike) -> Observation:
    """Observations under a symmetry of the board.

    Args:
        observations: (..., 6, 9, 9), (..., 486), or a dict of planes and masks.
        symmetry: As for `transform_actions`: one, or one for each observation.
    """
    if isinstance(observations, dict):
        return {
            key: _transform(np.asarray(part), symmetry, [PLANES, (CELLS,)])
            for key, part in observations.items()
        }
    return _transform(np.asarray(observations), symmetry, [PLANES, (OBSERVATION_SIZE,)])


def _transform(values: Array, symmetry: ArrayLike, shapes: list[tuple[int, ...]]) -> Array:
    item = next((shape for shape in shapes if values.shape[-len(shape) :] == shape), None)
    if item is None or values.dtype.kind not in "biuf" or values.itemsize > 8:
        expected = " or ".join(map(str, shapes))
        raise OptionError(
            f"expected numbers whose shape ends in {expected}, not {values.dtype} {values.shape}"
        )
    symmetries = _checked(symmetry, values.shape[: -len(item)]).flatten()
    # Values are only moved, so their bits will do, and one kernel serves all types of a size.
    grids = np.ascontiguousarray(values).view(f"u{values.itemsize}")
    grids = grids.reshape(len(symmetries), int(np.prod(item)) // CELLS, CELLS)
    moved = np.empty_like(grids)
    _move_cells(grids, symmetries, ACTION_SOURCES, moved)
    return moved.view(values.dtype).reshape(values.shape)


def _checked(symmetry: ArrayLike, batch: tuple[int, ...]) -> Array:
    symmetry = np.asarray(symmetry)
    if symmetry.dtype.kind not in "iu" or ((symmetry < 0) | (symmetry >= COUNT)).any():
        raise OptionError("a symmetry is an integer from 0 to 7")
    if symmetry.shape not in ((), batch):
        raise OptionError(f"pass one symmetry or an array of shape {batch}, not {symmetry.shape}")
    return np.broadcast_to(symmetry.astype(np.uint8), batch)


@kernel
def _move_cells(grids: Array, symmetries: Array, origins: Array, moved: Array) -> None:
    """grids and moved are (items, planes, 81)."""
    for item in range(len(grids)):
        for plane in range(grids.shape[1]):
            for cell in range(CELLS):
                moved[item, plane, cell] = grids[item, plane, origins[symmetries[item], cell]]
