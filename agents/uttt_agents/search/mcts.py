"""Monte Carlo tree search with random rollouts and proofs.

Its play is frozen, so that scores against `mcts:N` compare between releases.
"""

import math

from uttt_agents.search.tree import (
    ROOT,
    SearchResult,
    Tree,
    add_node,
    back_up,
    children_of,
    clear,
    has_room,
    try_to_prove,
    write_result,
)
from uttt_env.arrays import Array
from uttt_env.engine.chance import below, random_move
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import list_moves, play, winning_move
from uttt_env.engine.state import MOVER, NO_MOVE, RESULT, UNDECIDED, copy_state, outcome

EXPLORATION = 1.0  # UCT's constant for values from -1 to 1
TRUST = 0.5  # in effect the most visited move, with the value to break near ties


@kernel
def mcts_search(
    tree: Tree, states: Array, streams: Array, simulations: int, fresh: bool, result: SearchResult
) -> None:
    """Search each position; unless `fresh`, go on with the one that the tree holds."""
    for game in range(len(states)):
        if fresh:
            clear(tree)
        for _ in range(simulations):
            if tree.nodes[ROOT].proven:
                break
            _simulate(tree, states[game], streams[game])
        write_result(tree.nodes, TRUST, result, game)


@kernel
def _simulate(tree: Tree, root: Array, stream: Array) -> None:
    nodes, state = tree.nodes, tree.leaf
    copy_state(root, state)
    index = depth = tree.path[0] = 0
    while not nodes[index].proven:
        if nodes[index].children == 0:
            # A leaf gets one rollout before it gets children.
            if (depth > 0 and nodes[index].visits == 0) or not has_room(tree):
                break
            _expand(tree, index, stream)
            if try_to_prove(nodes, index):
                break
        index = _select(nodes, index)
        depth += 1
        tree.path[depth] = index
        play(state, nodes[index].move)
    value = nodes[index].value if nodes[index].proven else roll_out(state, stream)
    back_up(tree, depth, value, 0.0)


@kernel
def _expand(tree: Tree, index: int, stream: Array) -> None:
    """Add the leaf's children in random order, so that no cell is favoured."""
    count = list_moves(tree.leaf, tree.actions)
    tree.nodes[index].first_child, tree.nodes[index].children = tree.size[0], count
    for remaining in range(count, 0, -1):
        drawn = below(stream, remaining)
        move, tree.actions[drawn] = tree.actions[drawn], tree.actions[remaining - 1]
        copy_state(tree.leaf, tree.child)
        play(tree.child, move)
        add_node(tree, move, outcome(tree.child, tree.leaf[MOVER]), tree.child[RESULT] != UNDECIDED)


@kernel
def _select(nodes: Array, index: int) -> int:
    """UCT, with untried moves first and proven losses never."""
    reach = EXPLORATION * math.sqrt(math.log(nodes[index].visits + 1))
    best, best_score = 0, -math.inf
    for candidate in children_of(nodes, index):
        child = nodes[candidate]
        if child.proven:
            score = 100.0 * child.value
        elif child.visits == 0:
            return candidate
        else:
            score = child.value + reach / math.sqrt(child.visits)
        if score > best_score:
            best, best_score = candidate, score
    return best


@kernel
def roll_out(state: Array, stream: Array) -> int:
    """The outcome, for whoever moved last, of random play that never misses a win in one."""
    player = 1 - state[MOVER]
    while state[RESULT] == UNDECIDED:
        move = winning_move(state)
        play(state, random_move(state, stream) if move == NO_MOVE else move)
    return outcome(state, player)
