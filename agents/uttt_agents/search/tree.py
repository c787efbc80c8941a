"""The search tree that all searches share: one array of nodes, siblings side by side.

A node stands for a move. Its value, from -1 to 1, is for the player who made that move.
"""

import math
from typing import NamedTuple

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.jit import kernel
from uttt_env.engine.state import CELLS, NO_MOVE, WIDTH

NODE = np.dtype(
    [
        ("value", np.float32),
        ("prior", np.float32),
        ("visits", np.int32),
        ("first_child", np.uint32),
        ("children", np.uint8),
        ("move", np.int8),
        ("proven", np.bool_),  # the value is exactly -1, 0 or 1
        ("drawable", np.bool_),  # one reply is a proven draw, so the value is at most 0
    ],
    align=True,
)
ROOT = 0
MOST_NODES = 6_000_000  # 120 MB, touched only as the tree grows


class Tree(NamedTuple):
    """A tree and the scratch space to search it. One thread uses it at a time."""

    nodes: Array  # (capacity,) NODE
    size: Array  # (1,) nodes in use
    path: Array  # (82,) the nodes from the root to the current leaf
    corrections: Array  # (82,) what is added to a value on its way from each to its parent
    actions: Array  # (81,)
    leaf: Array  # (WIDTH,) the current leaf's position
    child: Array  # (WIDTH,) the position of one of its children


def new_tree(expansions: int) -> Tree:
    """Room for that many expansions, or for MOST_NODES."""
    return Tree(
        np.empty(min(1 + expansions * CELLS, MOST_NODES), NODE),
        np.zeros(1, np.int64),
        np.empty(CELLS + 1, np.uint32),
        np.zeros(CELLS + 1, np.float32),
        np.empty(CELLS, np.uint8),
        np.empty(WIDTH, np.int16),
        np.empty(WIDTH, np.int16),
    )


class SearchResult(NamedTuple):
    """What `Search.run` found, a row for each game.

    Attributes:
        actions: (n,), the moves to play.
        policies: (n, 81) float32, the improved policy, which is the target to train towards.
        values: (n,) float32, for the side to move.
    """

    actions: Array
    policies: Array
    values: Array


def empty_result(count: int) -> SearchResult:
    """Uninitialised arrays, for a kernel to fill."""
    policies = np.empty((count, CELLS), np.float32)
    return SearchResult(np.empty(count, np.int64), policies, np.empty(count, np.float32))


def rows_of(result: SearchResult, which: slice) -> SearchResult:
    return SearchResult(*(column[which] for column in result))


@kernel
def clear(tree: Tree) -> None:
    tree.size[0] = 0
    add_node(tree, NO_MOVE, 0.0, False)


@kernel
def add_node(tree: Tree, move: int, value: float, proven: bool) -> None:
    node = tree.nodes[tree.size[0]]
    node.move, node.value, node.proven = move, value, proven
    node.prior = node.visits = node.children = node.first_child = node.drawable = 0
    tree.size[0] += 1


@kernel
def has_room(tree: Tree) -> bool:
    return bool(tree.size[0] + CELLS <= len(tree.nodes))


@kernel
def children_of(nodes: Array, index: int) -> range:
    first = np.int64(nodes[index].first_child)
    return range(first, first + nodes[index].children)


@kernel
def try_to_prove(nodes: Array, index: int) -> bool:
    """Prove a node if one reply is a proven win, or if every reply is proven."""
    best, all_proven = -1.0, True
    for child in children_of(nodes, index):
        if nodes[child].proven:
            best = max(best, nodes[child].value)
        else:
            all_proven = False
    nodes[index].drawable = best == 0
    if best == 1 or all_proven:
        nodes[index].value, nodes[index].proven = -best, True
    return bool(nodes[index].proven)


@kernel
def back_up(tree: Tree, depth: int, value: float, inertia: float) -> None:
    """Average the leaf's `value` into path[: depth + 1], and pass proofs upward.

    The value that a node was added with counts as `inertia` visits.
    """
    proving = tree.nodes[tree.path[depth]].proven
    for level in range(depth, -1, -1):
        node = tree.nodes[tree.path[level]]
        if proving and level < depth:
            proving = try_to_prove(tree.nodes, tree.path[level])
        node.visits += 1
        if node.drawable:
            value = min(value, 0.0)
        if not node.proven:
            node.value += (value - node.value) / (node.visits + inertia)
        value = -min(value + tree.corrections[level], 1.0)


@kernel
def best_child(nodes: Array, index: int, trust: float) -> int:
    """The index of the move to play: the best value + trust * ln(visits), proofs first."""
    best, best_score = 0, -math.inf
    for candidate in children_of(nodes, index):
        child = nodes[candidate]
        # A proven draw needs no visits to be trusted. Among proven losses, the one that took
        # the most visits to refute is the likeliest to be missed.
        visits = nodes[index].visits if child.proven and child.value == 0 else child.visits
        score = child.value * (100 if child.proven else 1) + trust * math.log(1 + visits)
        if score > best_score:
            best, best_score = candidate, score
    return best


@kernel
def write_result(nodes: Array, trust: float, result: SearchResult, row: int) -> None:
    """Write the root's move, its value, and each move's visits plus its prior.

    The caller normalises those into a policy. The move to play gets the most, because a proven
    move is no longer visited.
    """
    best, weights = nodes[best_child(nodes, ROOT, trust)], result.policies[row]
    result.actions[row], result.values[row] = best.move, best.value
    weights[:] = 0
    heaviest = 0.0
    for index in children_of(nodes, ROOT):
        child = nodes[index]
        outdone = (best.proven and best.value == 1) or (child.proven and child.value < best.value)
        weights[child.move] = 0 if outdone else child.visits + child.prior
        heaviest = max(heaviest, weights[child.move])
    weights[best.move] = 1.001 * heaviest + 0.001


@kernel
def copy_subtree(source: Tree, index: int, target: Tree) -> None:
    """Make `target` the part of `source` below node `index`."""
    target.nodes[ROOT] = source.nodes[index]
    copied, size = 0, 1
    while copied < size:
        node = target.nodes[copied]
        first, node.first_child = node.first_child, size
        for offset in range(node.children):
            target.nodes[size + offset] = source.nodes[first + offset]
        size += node.children
        copied += 1
    target.size[0] = size
