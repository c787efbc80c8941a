"""Noticing values that are not for the side to move, or not from -1 to 1."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from uttt_agents.evaluation.exam_file import has_exam, solved_positions
from uttt_env.arrays import Array
from uttt_env.engine.batch import play_each
from uttt_env.engine.chance import new_streams
from uttt_env.engine.state import RESULT, UNDECIDED
from uttt_env.players.agent import Agent, Batch
from uttt_env.players.network_agent import NetworkAgent
from uttt_env.players.opinions import opinion_as_arrays
from uttt_env.rules import Rules
from uttt_env.spaces import observe_rows

_NOT_CHECKED = (
    "searches with values whose convention was not checked, because these rules have no exam; "
    "they have to be for the side to move, from -1 to 1"
)
_PAIRS_FOR_A_NETWORK, _PAIRS_FOR_OTHERS = 256, 64  # another agent may think for long
# Shares of the results' variance that values explain. A minute of training gives 0.3 to 0.6.
_LEAST_EXPLAINED, _LEAST_LEAD = 0.05, 0.1


class _Side(NamedTuple):
    """Whom a value is for."""

    name: str
    signs: tuple[int, int]  # that make it the mover's, after an even and an odd number of moves
    conversion: str


class _Scale(NamedTuple):
    loss: int  # the value of a lost game; a won one has 1
    conversion: str


_SIDES = (
    _Side("the side to move", (1, 1), "{}"),
    _Side("the side that has just moved", (-1, -1), "-{}"),
    _Side(
        "X, the side that starts",
        (1, -1),
        "{}.reshape(len(planes), -1) * (-1) ** planes[:, :2].sum((1, 2, 3))[:, None]",
    ),
)
_SCALES = _Scale(-1, "values"), _Scale(0, "(2 * values - 1)")


def kind_of_values(model: Agent, rules: Rules, is_searched: bool) -> str | None:
    if not has_exam(rules):
        has_values = is_searched and _values(model, rules, rules.empty_state()[None]) is not None
        return _NOT_CHECKED if has_values else None
    pairs = _PAIRS_FOR_A_NETWORK if isinstance(model, NetworkAgent) else _PAIRS_FOR_OTHERS
    states, results = _won_and_lost(rules, pairs)
    if (values := _values(model, rules, states)) is None:
        return None
    parity = observe_rows(states, "planes")[0][:, :2].sum(axis=(1, 2, 3)) % 2

    def explained(side: _Side, scale: _Scale) -> float:
        centred = np.interp(values, (scale.loss, 1), (-1, 1))
        return float(1 - np.mean((centred * np.take(side.signs, parity) - results) ** 2))

    fits = {each: explained(*each) for each in itertools.product(_SIDES, _SCALES)}
    ours, best = fits[_SIDES[0], _SCALES[0]], max(fits, key=fits.__getitem__)
    if fits[best] < max(_LEAST_EXPLAINED, ours + _LEAST_LEAD):
        return None
    side, scale = best
    finding = (
        f"seems to give values for {side.name}, from {scale.loss} to 1, "
        "but a search reads them as for the side to move, from -1 to 1"
    )
    line = f"values = {side.conversion.format(scale.conversion)}"
    return f"{finding}. Nothing was converted; to do so, add `{line}`"


def _values(model: Agent, rules: Rules, states: Array) -> Array | None:
    said = model.opinion(Batch(rules, states.copy(), new_streams(len(states), 0)))
    model.release(states)
    return opinion_as_arrays(model, len(states), said).values


@functools.cache
def _won_and_lost(rules: Rules, pairs: int) -> tuple[Array, Array]:
    """Won positions of the exam, the lost ones after a winning move, and the mover's results."""
    states, values = solved_positions(rules)
    after = states.copy()
    play_each(after, values.argmax(axis=1), np.empty(len(after), np.bool_))
    rows = np.flatnonzero((values.max(axis=1) == 1) & (after[:, RESULT] == UNDECIDED))
    rows = rows[np.linspace(0, len(rows) - 1, pairs, dtype=int)]
    return np.concatenate([states[rows], after[rows]]), np.repeat([1, -1], pairs)
