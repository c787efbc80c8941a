"""Noticing a model that follows other conventions than ours. Nothing is converted.

Its cells may be numbered board by board, and its values may be for another side, or from 0 to 1.
"""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from uttt_agents.evaluation.exam_file import has_exam, solved_positions
from uttt_agents.evaluation.matches.match import Match
from uttt_env.arrays import Array
from uttt_env.engine.batch import play_each
from uttt_env.engine.chance import new_streams
from uttt_env.engine.state import CELLS, RESULT, UNDECIDED
from uttt_env.games import Games
from uttt_env.players.agent import Agent, Batch, values_of
from uttt_env.players.baselines import RandomAgent
from uttt_env.players.network_agent import NetworkAgent, read_outputs
from uttt_env.rules import Rules
from uttt_env.spaces import BOARD_MAJOR, observe_rows

RefusedMoves = Sequence[tuple[Array, int]]  # the mask and the answer of each illegal move

_OUTPUTS = "`logits = logits[:, uttt_env.BOARD_MAJOR]`"
_INPUTS = "`planes = planes.reshape(-1, 6, 81)[:, :, uttt_env.BOARD_MAJOR].reshape(-1, 6, 9, 9)`"

_FEWEST_ILLEGAL = 5  # by chance, about one illegal move in ten is legal in the other order
_MOST = 0.9  # the share of illegal moves that must be legal in the other order
_PROBES, _PROBES_OPENING = 32, 12
_ONE_QUESTION_IN = 10
_GOOD_IN_EXAM, _LEAD_IN_EXAM = 0.52, 0.12  # chance is 0.36, and untrained networks reach 0.45
_DECIDED = 1.5  # the likeliest move's probability, as a multiple of a uniform policy's
_TRIAL_GAMES, _GOOD_IN_TRIAL = range(64), 0.7  # a short match that most networks fail
_DECIDING_GAMES, _GOOD_IN_GAMES, _LEAD_IN_GAMES = range(64, 320), 0.78, 0.18
_NOT_CHECKED = (
    "searches with values whose convention was not checked, because these rules have no exam; "
    "they have to be for the side to move, from -1 to 1"
)
_PAIRS_FOR_A_NETWORK, _PAIRS_FOR_OTHERS = 256, 64  # another agent may think for long
# Shares of the results' variance that values explain. A minute of training gives 0.3 to 0.6.
_LEAST_EXPLAINED, _LEAST_LEAD = 0.05, 0.1
_SIGN_OF_X = "{}.reshape(len(planes), -1) * (-1) ** planes[:, :2].sum((1, 2, 3))[:, None]"
# Whom values may be for: their signs after an even and an odd number of moves, and the conversion.
_SIDES = {
    "the side to move": ((1, 1), "{}"),
    "the side that has just moved": ((-1, -1), "-{}"),
    "X, the side that starts": ((1, -1), _SIGN_OF_X),
}
_SCALES = {-1: "values", 0: "(2 * values - 1)"}  # the conversion, by the value of a lost game


def order_of_illegal_moves(refused: RefusedMoves) -> str | None:
    legal_there = [0 <= move < CELLS and mask[BOARD_MAJOR[move]] for mask, move in refused]
    if len(refused) < _FEWEST_ILLEGAL or np.mean(legal_there) < _MOST:
        return None
    lines = f"`action = uttt_env.BOARD_MAJOR[action]` or {_OUTPUTS}"
    return _doubt("made illegal moves that are legal", lines)


def order_of_model(model: Agent, rules: Rules) -> str | None:
    """`model` has to have an opinion."""
    # One that was trained without masks has learned which cells are legal.
    here, there = _shares_on_legal_cells(model, rules)
    if there > 0.5 and there > 1.5 * here:
        finding = f"puts {here:.0%} of its probability on legal cells, but {there:.0%}"
        return _doubt(finding, _OUTPUTS)
    # One that was trained with masks shows its order only by the quality of its moves.
    if isinstance(model, NetworkAgent) and has_exam(rules):
        return _order_of_play(model, rules)
    return None


def _doubt(finding: str, lines: str) -> str:
    return (
        f"{finding} in board-major order, so it seems to number the cells as 9 * board + cell. "
        f"Nothing was converted; to do so, add {lines}"
    )


def _probes(rules: Rules) -> Batch:
    return Batch.of(Games(_PROBES, rules, _PROBES_OPENING, seed=0))


def _shares_on_legal_cells(model: Agent, rules: Rules) -> tuple[float, float]:
    """The policy's mass on legal cells, in our order and in board-major order."""
    batch = _probes(rules)
    masks = batch.observe()[1]
    if isinstance(model, NetworkAgent):
        weights = model.unmasked_probabilities(batch)
    else:
        weights = np.asarray(model.opinion(batch)[0])
    model.release(batch.states)
    shares = weights / weights.sum(axis=1, keepdims=True)
    return shares[masks].sum() / _PROBES, shares[:, BOARD_MAJOR][masks].sum() / _PROBES


class _Reordered(NetworkAgent):
    """A network with its inputs, its outputs or both in the other order."""

    def __init__(self, network: NetworkAgent, lines: list[str]) -> None:
        self._network, self._lines = network, lines

    def outputs(self, planes: Array) -> list[Array]:
        if _INPUTS in self._lines:
            cells = planes.reshape(len(planes), -1, CELLS)
            planes = cells.take(BOARD_MAJOR, axis=2).reshape(planes.shape)
        order = BOARD_MAJOR if _OUTPUTS in self._lines else slice(None)
        logits, _ = read_outputs(self._network.name, self._network.outputs(planes), len(planes))
        # A network that masks by itself may have masked what are now the legal moves.
        return [np.nan_to_num(logits[:, order])]


def _order_of_play(network: NetworkAgent, rules: Rules) -> str | None:
    ways = [_OUTPUTS], [_INPUTS], [_INPUTS, _OUTPUTS]
    others = {" and ".join(way): _accuracy(_Reordered(network, way), rules) for way in ways}
    here, there = _accuracy(network, rules), max(others.values())
    if there >= max(_GOOD_IN_EXAM, here + _LEAD_IN_EXAM):
        finding = f"finds a best move in {here:.0%} of solved positions, but in {there:.0%}"
        return _doubt(finding, max(others, key=others.__getitem__))
    if here >= max(_GOOD_IN_EXAM, there):
        return None
    return _order_in_games(network, rules)


def _order_in_games(network: NetworkAgent, rules: Rules) -> str | None:
    """Test the order by games against random play, for a policy too weak for the exam.

    Those show the order of its outputs, but not that of its inputs.
    """
    reordered = _Reordered(network, [_OUTPUTS])
    if _is_undecided(reordered, rules) or _score(reordered, rules, _TRIAL_GAMES) < _GOOD_IN_TRIAL:
        return None
    here, there = (_score(each, rules, _DECIDING_GAMES) for each in (network, reordered))
    if there < max(_GOOD_IN_GAMES, here + _LEAD_IN_GAMES):
        return None
    lines = f"{_OUTPUTS}; and if its inputs are in that order too, {_INPUTS}"
    return _doubt(f"scores {here:.2f} against random, but {there:.2f}", lines)


def _is_undecided(network: Agent, rules: Rules) -> bool:
    """Whether the policy is nearly uniform, so that it could beat random play only by luck."""
    batch = _probes(rules)
    likeliest = network.opinion(batch).probabilities.max(axis=1)
    return bool(np.mean(likeliest * batch.observe()[1].sum(axis=1)) < _DECIDED)


def _accuracy(agent: Agent, rules: Rules) -> float:
    states, values = (part[::_ONE_QUESTION_IN] for part in solved_positions(rules))
    moves = agent.act(Batch(rules, states.copy(), new_streams(len(states), 0)))
    return float(np.mean(values[np.arange(len(states)), moves] == values.max(axis=1)))


def _score(agent: Agent, rules: Rules, numbers: range) -> float:
    games = Match.between(agent, RandomAgent(), rules).play(numbers)
    return float(np.mean([game.points for game in games]))


def kind_of_values(model: Agent, rules: Rules, is_searched: bool) -> str | None:
    if not has_exam(rules):
        has_values = is_searched and values_of(model, rules, rules.empty_state()[None]) is not None
        return _NOT_CHECKED if has_values else None
    pairs = _PAIRS_FOR_A_NETWORK if isinstance(model, NetworkAgent) else _PAIRS_FOR_OTHERS
    states, results = _won_and_lost(rules, pairs)
    if (values := values_of(model, rules, states)) is None:
        return None
    parity = observe_rows(states, "planes")[0][:, :2].sum(axis=(1, 2, 3)) % 2

    def explained(side: str, loss: int) -> float:
        centred = np.interp(values, (loss, 1), (-1, 1))
        return float(1 - np.mean((centred * np.take(_SIDES[side][0], parity) - results) ** 2))

    fits = {each: explained(*each) for each in itertools.product(_SIDES, _SCALES)}
    ours, best = fits["the side to move", -1], max(fits, key=fits.__getitem__)
    if fits[best] < max(_LEAST_EXPLAINED, ours + _LEAST_LEAD):
        return None
    side, loss = best
    finding = (
        f"seems to give values for {side}, from {loss} to 1, "
        "but a search reads them as for the side to move, from -1 to 1"
    )
    line = f"values = {_SIDES[side][1].format(_SCALES[loss])}"
    return f"{finding}. Nothing was converted; to do so, add `{line}`"


@functools.cache
def _won_and_lost(rules: Rules, pairs: int) -> tuple[Array, Array]:
    """Won positions of the exam, the lost ones after a winning move, and the mover's results."""
    states, values = solved_positions(rules)
    after = states.copy()
    play_each(after, values.argmax(axis=1), np.empty(len(after), np.bool_))
    rows = np.flatnonzero((values.max(axis=1) == 1) & (after[:, RESULT] == UNDECIDED))
    rows = rows[np.linspace(0, len(rows) - 1, pairs, dtype=int)]
    return np.concatenate([states[rows], after[rows]]), np.repeat([1, -1], pairs)
