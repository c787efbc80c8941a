"""A tree for each game of a batch, whose new leaves wait together for a guide's opinion.

The trees share one array of nodes, in which node g is the root of game g. Below a root's moves
the search is PUCT; halving.py chooses among those moves.
"""

import math
from typing import NamedTuple

import numpy as np

from uttt_agents.search.mcts import roll_out
from uttt_agents.search.tree import (
    MOST_NODES,
    Tree,
    add_node,
    back_up,
    children_of,
    new_tree,
    try_to_prove,
)
from uttt_env.arrays import Array
from uttt_env.engine.bits import COMPLETING, FULL, SIZE
from uttt_env.engine.chance import split_stream
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import list_moves, play, winning_move
from uttt_env.engine.state import (
    CELLS,
    CLOSED,
    MOVER,
    NO_MOVE,
    RESULT,
    UNDECIDED,
    WON,
    copy_state,
    new_states,
    outcome,
)

MOST_LEAVES = 16  # that wait at once in one game
_MOST_GAMES = 2048

_EXPLORATION = 0.4  # PUCT's constant
_LEAST_PRIOR = 0.01  # so that every move is tried in the end
_FIRST_PLAY_PENALTY = 0.45  # first-play urgency: the parent's value, less this / visits
_VIRTUAL_LOSS = 0.5  # what a waiting leaf takes off the value of the moves that lead to it
_FORGIVENESS = 0.5  # the off-policy correction, as `Tuning.forgiveness`


class Leaves(NamedTuple):
    """The positions that wait for an opinion, a row for each."""

    size: Array  # (1,) rows in use
    states: Array
    streams: Array  # random state for the guide, and for rollouts
    depths: Array
    paths: Array  # as in a `Tree`
    corrections: Array


class Forest(NamedTuple):
    tree: Tree
    waiting: Array  # for each node, how many leaves wait at it or below it
    states: Array  # of the roots
    streams: Array
    leaves: Leaves


def games_in_a_forest(simulations: int) -> int:
    """How many games' trees are sure to fit into MOST_NODES."""
    return min(MOST_NODES // (CELLS * (simulations + 2)), _MOST_GAMES)


def new_forest(states: Array, streams: Array, simulations: int) -> Forest:
    """Its first leaves are the roots."""
    tree, rows = new_tree(len(states) * (simulations + 2)), len(states) * MOST_LEAVES
    leaves = Leaves(
        size=np.zeros(1, np.int64),
        states=new_states(rows),
        streams=np.empty((rows, 1), np.uint64),
        depths=np.empty(rows, np.int64),
        paths=np.empty((rows, CELLS + 1), np.uint32),
        corrections=np.empty((rows, CELLS + 1), np.float32),
    )
    forest = Forest(tree, np.zeros(len(tree.nodes), np.uint8), states, streams, leaves)
    _plant(forest)
    return forest


@kernel
def _plant(forest: Forest) -> None:
    tree, leaves = forest.tree, forest.leaves
    for _ in range(len(forest.states)):
        add_node(tree, NO_MOVE, 0.0, False)
    for game in range(len(forest.states)):
        copy_state(forest.states[game], leaves.states[game])
        leaves.paths[game, 0], leaves.corrections[game, 0] = game, 0
        _expand(tree, game, leaves.states[game])
        _let_wait(forest, game, 0)


@kernel
def simulate(forest: Forest, game: int, move_node: int) -> bool:
    """Descend from an unproven move of a root to a new leaf, which is proven or else waits.

    Returns False, and changes nothing, if the way leads to a leaf that waits already.
    """
    nodes, leaves, row = forest.tree.nodes, forest.leaves, forest.leaves.size[0]
    state, path, corrections = leaves.states[row], leaves.paths[row], leaves.corrections[row]
    copy_state(forest.states[game], state)
    play(state, nodes[move_node].move)
    index, depth = move_node, 1
    path[0], path[1], corrections[0], corrections[1] = game, move_node, 0, 0
    while nodes[index].children:
        if nodes[index].visits == 0:
            return False
        index, shortfall = _select(nodes, forest.waiting, index)
        depth += 1
        path[depth], corrections[depth] = index, _FORGIVENESS * shortfall
        play(state, nodes[index].move)
    _expand(forest.tree, index, state)
    if nodes[index].proven:
        _back_up(forest, row, depth, nodes[index].value)
    else:
        _let_wait(forest, game, depth)
    return True


@kernel
def absorb(forest: Forest, first_row: int, probabilities: Array, values: Array) -> bool:
    """Back up the guide's opinions of some leaves. Returns False at a malformed one."""
    leaves = forest.leaves
    for offset in range(len(values)):
        row = first_row + offset
        depth = leaves.depths[row]
        if not _set_priors(forest.tree.nodes, leaves.paths[row, depth], probabilities[offset]):
            return False
        for index in leaves.paths[row, : depth + 1]:
            forest.waiting[index] -= 1
        _back_up(forest, row, depth, -values[offset])
    return True


@kernel
def roll_out_each(states: Array, streams: Array, values: Array) -> None:
    """Values for the side to move, where the guide has none. This uses `states` up."""
    for row in range(len(states)):
        values[row] = -roll_out(states[row], streams[row])


@kernel
def _select(nodes: Array, waiting: Array, index: int) -> tuple[int, float]:
    """The unproven child to search, and how much worse than the best one it is known to be."""
    visits = nodes[index].visits + waiting[index]
    reach = _EXPLORATION * math.sqrt(visits)
    untried_value = -nodes[index].value - _FIRST_PLAY_PENALTY / visits
    best, best_score, best_value = 0, -math.inf, -1.0
    for candidate in children_of(nodes, index):
        child, pending = nodes[candidate], waiting[candidate]
        is_known = child.proven or child.visits > 0
        value = child.value if is_known else untried_value
        score = value + (reach * child.prior - _VIRTUAL_LOSS * pending) / (
            1 + child.visits + pending
        )
        if is_known:
            best_value = max(best_value, value)
        elif pending:
            score -= 100  # a leaf that is already waiting cannot be expanded again
        if score > best_score and not child.proven:
            best, best_score = candidate, score
    return best, (best_value - nodes[best].value if nodes[best].visits else 0.0)


@kernel
def _expand(tree: Tree, index: int, state: Array) -> None:
    """Add the moves, proven where they end the game or let the other side win it at once."""
    count = list_moves(state, tree.actions)
    tree.nodes[index].first_child, tree.nodes[index].children = tree.size[0], count
    could_end = _could_end_soon(state)
    for move in tree.actions[:count]:
        value, proven = 0, False
        if could_end:
            copy_state(state, tree.child)
            play(tree.child, move)
            if tree.child[RESULT] != UNDECIDED:
                value, proven = outcome(tree.child, state[MOVER]), True
            elif winning_move(tree.child) != NO_MOVE:
                value, proven = -1, True
        add_node(tree, move, value, proven)
    if could_end:
        try_to_prove(tree.nodes, index)


@kernel
def _could_end_soon(state: Array) -> bool:
    """Whether one more closed board could end the game."""
    deciding = COMPLETING[state[WON] & FULL] | COMPLETING[state[WON + 1] & FULL]
    return bool(deciding & ~state[CLOSED]) or bool(SIZE[state[CLOSED] & FULL] >= 8)


@kernel
def _let_wait(forest: Forest, game: int, depth: int) -> None:
    leaves, row = forest.leaves, forest.leaves.size[0]
    leaves.depths[row] = depth
    split_stream(forest.streams[game], leaves.streams[row : row + 1])
    for index in leaves.paths[row, : depth + 1]:
        forest.waiting[index] += 1
    leaves.size[0] += 1


@kernel
def _set_priors(nodes: Array, index: int, probabilities: Array) -> bool:
    """Use the probabilities' square roots, or a sharp policy would seldom try a second move."""
    total = 0.0
    for child in children_of(nodes, index):
        if probabilities[nodes[child].move] < 0:
            return False
        total += probabilities[nodes[child].move]
    if not 0 < total < math.inf:
        return False
    unproven_total = 1e-9
    for child in children_of(nodes, index):
        node = nodes[child]
        node.prior = math.sqrt(probabilities[node.move] / total) + _LEAST_PRIOR
        unproven_total += 0.0 if node.proven else node.prior
    for child in children_of(nodes, index):
        nodes[child].prior /= unproven_total
    return True


@kernel
def _back_up(forest: Forest, row: int, depth: int, value: float) -> None:
    tree, leaves = forest.tree, forest.leaves
    path, corrections = leaves.paths[row], leaves.corrections[row]
    of_this_leaf = Tree(
        tree.nodes, tree.size, path, corrections, tree.actions, tree.leaf, tree.child
    )
    back_up(of_this_leaf, depth, value, 0.0)
