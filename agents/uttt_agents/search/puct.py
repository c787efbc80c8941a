"""The champion's search: PUCT, in which expanding a leaf has the network score all its children."""

import math
from typing import NamedTuple

import numpy as np

from uttt_agents.search.network import Tables, evaluate_child, sum_boards
from uttt_agents.search.patterns import pattern_of
from uttt_agents.search.tree import (
    ROOT,
    Tree,
    add_node,
    back_up,
    best_child,
    children_of,
    clear,
    has_room,
    try_to_prove,
)
from uttt_env.engine.jit import Array, kernel
from uttt_env.engine.moves import list_moves, play, winning_move
from uttt_env.engine.state import (
    BOARD_OF,
    FORCED,
    MOVER,
    NO_MOVE,
    RESULT,
    UNDECIDED,
    copy_state,
    outcome,
)


class Tuning(NamedTuple):
    exploration: float = 0.4
    widening: float = 0.15  # makes exploration grow with a node's visits
    temperature: float = 0.25  # priors are softmax(child value / temperature)
    trust: float = 0.03  # the move is chosen by value + trust * ln(visits)


class Guide(NamedTuple):
    """What steers one thread's search."""

    tables: Tables
    hidden: Array
    tuning: Tuning


@kernel
def puct_moves(tree: Tree, guide: Guide, states: Array, expansions: int, actions: Array) -> None:
    for game in range(len(states)):
        clear(tree)
        grow(tree, guide, ROOT, states[game], expansions)
        actions[game] = tree.nodes[best_child(tree.nodes, ROOT, guide.tuning.trust)].move


@kernel
def grow(tree: Tree, guide: Guide, root: int, state: Array, expansions: int) -> bool:
    """Search below node `root`, whose position is `state`. False once more cannot help."""
    nodes = tree.nodes
    for _ in range(expansions):
        if not has_room(tree) or (nodes[root].proven and nodes[root].children):
            return False
        copy_state(state, tree.leaf)
        index, depth = root, 0
        tree.path[0] = root
        while nodes[index].children:
            index = _select(nodes, index, guide.tuning)
            depth += 1
            tree.path[depth] = index
            play(tree.leaf, nodes[index].move)
        back_up(tree, depth, _expand(tree, guide, index))
    return True


@kernel
def _select(nodes: Array, index: int, tuning: Tuning) -> int:
    """The unproven child to search. An unproven node always has one."""
    visits = nodes[index].visits
    widened = visits * (1 + tuning.widening * math.sqrt(visits))
    reach = np.float32(tuning.exploration * math.sqrt(widened))
    best, best_score = 0, np.float32(-np.inf)
    for candidate in children_of(nodes, index):
        child = nodes[candidate]
        score = child.value + reach * child.prior / np.float32(1 + child.visits)
        score = np.float32(-2) if child.proven else score
        if score > best_score:
            best, best_score = candidate, score
    return best


@kernel
def _expand(tree: Tree, guide: Guide, index: int) -> float:
    """Add and score the leaf's children. Returns its value: that of the best reply, negated."""
    tables, leaf, child = guide.tables, tree.leaf, tree.child
    mover = leaf[MOVER] & 1
    sum_boards(tables, leaf, 1 - mover, guide.hidden)
    count = list_moves(leaf, tree.actions)
    tree.nodes[index].first_child, tree.nodes[index].children = tree.size[0], count
    best = -1.0
    for move in tree.actions[:count]:
        copy_state(leaf, child)
        play(child, move)
        if child[RESULT] != UNDECIDED:
            value, proven = float(outcome(child, mover)), True
        elif winning_move(child) != NO_MOVE:
            value, proven = -1.0, True
        else:
            board = BOARD_OF[move]
            old = tables.boards[board, pattern_of(leaf, 1 - mover, board)]
            new = tables.boards[board, pattern_of(child, 1 - mover, board)]
            value, proven = -evaluate_child(tables, guide.hidden, old, new, child[FORCED]), False
        add_node(tree, move, value, proven)
        best = max(best, value)
    _set_priors(tree.nodes[tree.size[0] - count : tree.size[0]], best, guide.tuning.temperature)
    return float(tree.nodes[index].value) if try_to_prove(tree.nodes, index) else -best


@kernel
def _set_priors(children: Array, best: float, temperature: float) -> None:
    total = np.float32(0)
    for child in children:
        child.prior = math.exp(np.float32((child.value - best) / temperature))
        total += child.prior
    for child in children:
        child.prior /= total
