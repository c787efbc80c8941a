"""How a guided search spends its simulations on the root's moves, and what it makes of them.

This is the root of Danihelka and others, "Policy improvement by planning with Gumbel" (ICLR 2022).
A move's merit is its logit plus its scaled value. The simulations come in phases: each gives equal
visits to the candidates with the highest merit, and then halves their number. Unlike in the paper,
a dropped move returns if the others fall below it. The improved policy is the softmax of the
merits. The candidates' trees are apart, so their leaves can go to the guide together.
"""

import math
from typing import NamedTuple

import numpy as np

from uttt_agents.search.forest import MOST_LEAVES, Forest, simulate
from uttt_agents.search.tree import SearchResult, children_of
from uttt_env.arrays import Array
from uttt_env.engine.chance import uniform
from uttt_env.engine.jit import kernel
from uttt_env.engine.state import CELLS

# A value counts (_VISITS_OFFSET + the most visits of a move) * scale times as much as a logit.
_VISITS_OFFSET = 50
_SCALE_TO_EXPLORE = 0.5  # the paper's 1, halved for values from -1 to 1
_SCALE_TO_PLAY = 2.0
_PROOF = 1e7  # the merit of a proven win, beyond that of any estimate
_LEAST_PROBABILITY = 1e-12
_VISITS_FOR_A_LEAF = 32  # a candidate may have one more waiting leaf for every so many visits
_PLAN = np.dtype([(name, np.int64) for name in ("simulations", "candidates", "visits_each")])


class Roots(NamedTuple):
    """A row for each game. A root's moves are in the order of its children."""

    plans: Array  # (n,) _PLAN: what is left to do, of the search and of its phase
    values: Array  # (n,) the guide's, for the side to move
    logits: Array  # (n, 81)
    noise: Array  # (n, 81)
    ranking: Array  # (n, 81) the unproven moves, best first
    merits: Array  # (81,) scratch space
    scale: float


def new_roots(count: int, simulations: int, explore: bool) -> Roots:
    plans = np.zeros(count, _PLAN)
    plans["simulations"] = simulations
    return Roots(
        plans=plans,
        values=np.empty(count),
        logits=np.empty((count, CELLS), np.float32),
        noise=np.zeros((count, CELLS), np.float32),
        ranking=np.empty((count, CELLS), np.uint8),
        merits=np.empty(CELLS),
        scale=_SCALE_TO_EXPLORE if explore else _SCALE_TO_PLAY,
    )


@kernel
def take_priors(forest: Forest, roots: Roots, probabilities: Array, explore: bool) -> None:
    """Store the guide's opinion of the roots. With `explore`, each move gets Gumbel noise."""
    nodes = forest.tree.nodes
    for game in range(len(roots.plans)):
        roots.values[game] = -nodes[game].value
        moves = nodes[nodes[game].first_child : nodes[game].first_child + nodes[game].children]
        total = 0.0
        for move in moves:
            total += probabilities[game, move.move]
        for place, move in enumerate(moves):
            share = max(probabilities[game, move.move] / total, _LEAST_PROBABILITY)
            roots.logits[game, place] = math.log(share)
            if explore:
                roots.noise[game, place] = -math.log(-math.log(uniform(forest.streams[game])))


@kernel
def collect_leaves(forest: Forest, roots: Roots) -> bool:
    """One round of simulations in every game. Returns False if all searches had ended."""
    goes_on, forest.leaves.size[0] = False, 0
    for game in range(len(roots.plans)):
        if roots.plans[game].simulations and not forest.tree.nodes[game].proven:
            _plan_round(forest.tree.nodes, roots, game)
            _visit_candidates(forest, roots, game)
            goes_on = True
    return goes_on


@kernel
def write_improved_policies(nodes: Array, roots: Roots, result: SearchResult) -> None:
    """The move of the highest merit and noise; the softmax of the merits; its mean value."""
    for game in range(len(roots.plans)):
        untried_value = _set_merits(nodes, roots, game)
        merits, policy = roots.merits[: nodes[game].children], result.policies[game]
        first, best, highest = np.int64(nodes[game].first_child), 0, -math.inf
        for place, merit in enumerate(merits):
            highest = max(highest, merit)
            if merit + roots.noise[game, place] > merits[best] + roots.noise[game, best]:
                best = place
        total = value = 0.0
        for place, merit in enumerate(merits):
            merits[place] = math.exp(merit - highest)
            total += merits[place]
        policy[:] = 0
        for place, weight in enumerate(merits):
            move = nodes[first + place]
            policy[move.move] = weight / total
            value += weight / total * (move.value if move.proven or move.visits else untried_value)
        result.actions[game], result.values[game] = nodes[first + best].move, value


@kernel
def _plan_round(nodes: Array, roots: Roots, game: int) -> None:
    """Begin the next phase if it is time, and replace any candidate that has been proven."""
    plan, first = roots.plans[game], np.int64(nodes[game].first_child)
    if plan.visits_each == 0:
        wanted = (plan.candidates + 1) // 2 if plan.candidates else plan.simulations // 2
        plan.candidates = min(max(wanted, 2), MOST_LEAVES, _rank(nodes, roots, game))
        phases_left = 1
        while 1 << phases_left < plan.candidates:
            phases_left += 1
        plan.visits_each = max(plan.simulations // (phases_left * plan.candidates), 1)
        return
    for place in roots.ranking[game, : plan.candidates]:
        if nodes[first + place].proven:
            plan.candidates = min(plan.candidates, _rank(nodes, roots, game))
            return


@kernel
def _visit_candidates(forest: Forest, roots: Roots, game: int) -> None:
    nodes, plan = forest.tree.nodes, roots.plans[game]
    affordable = 1 + nodes[game].visits // (plan.candidates * _VISITS_FOR_A_LEAF)
    visits = min(plan.visits_each, affordable, MOST_LEAVES // plan.candidates)
    plan.visits_each -= visits
    for place in roots.ranking[game, : plan.candidates]:
        candidate = np.int64(nodes[game].first_child) + place
        for _ in range(visits):
            is_settled = nodes[candidate].proven or nodes[game].proven
            if is_settled or plan.simulations == 0 or not simulate(forest, game, candidate):
                break
            plan.simulations -= 1


@kernel
def _rank(nodes: Array, roots: Roots, game: int) -> int:
    """Sort the unproven moves by merit and noise, and return their number."""
    _set_merits(nodes, roots, game)
    merits, ranking, count = roots.merits, roots.ranking[game], 0
    for place, child in enumerate(children_of(nodes, game)):
        if not nodes[child].proven:
            merits[place] += roots.noise[game, place]
            slot = count
            while slot > 0 and merits[ranking[slot - 1]] < merits[place]:
                ranking[slot] = ranking[slot - 1]
                slot -= 1
            ranking[slot] = place
            count += 1
    return count


@kernel
def _set_merits(nodes: Array, roots: Roots, game: int) -> float:
    """Returns the value that stands in for untried moves, which is the paper's mixed value.

    That is the mean of the tried moves by prior, with the root's own value as one more visit.
    """
    most_visits, visits, weight, weighted = 0, 0, 0.0, 0.0
    for child in children_of(nodes, game):
        most_visits = max(most_visits, nodes[child].visits)
        if nodes[child].visits and not nodes[child].proven:
            visits += nodes[child].visits
            weight += nodes[child].prior
            weighted += nodes[child].prior * nodes[child].value
    tried_value = weighted / weight if weight else 0.0
    untried_value = (roots.values[game] + visits * tried_value) / (1 + visits)
    scale = roots.scale * (_VISITS_OFFSET + most_visits)
    for place, child in enumerate(children_of(nodes, game)):
        move = nodes[child]
        if move.proven and move.value:
            # Of proven losses, the one that took longest to refute is the likeliest to be missed.
            gain = _PROOF * move.value + move.visits
        else:
            gain = scale * (move.value if move.proven or move.visits else untried_value)
        roots.merits[place] = roots.logits[game, place] + gain
    return float(untried_value)
