"""The champion's search: PUCT, in which expanding a leaf has the network score all its children.

`Thinker` runs it against a clock, and carries its tree from move to move.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from uttt_agents.champion.network import Tables, evaluate_child, sum_boards
from uttt_agents.search.tree import (
    MOST_NODES,
    ROOT,
    SearchResult,
    Tree,
    add_node,
    back_up,
    best_child,
    children_of,
    clear,
    copy_subtree,
    empty_result,
    has_room,
    new_tree,
    try_to_prove,
    write_result,
)
from uttt_env.arrays import Array
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import list_moves, play, winning_move
from uttt_env.engine.state import (
    BOARD_OF,
    LAST_MOVE,
    MOVER,
    NO_MOVE,
    RESULT,
    UNDECIDED,
    copy_state,
    outcome,
)
from uttt_env.rules import Rules
from uttt_env.support.threads import stop_if_given_up

_SCORE_STEPS = np.float32(1 << 20)
_EXPANSIONS_BETWEEN_CLOCK_CHECKS = 256  # about a third of a millisecond


class Tuning(NamedTuple):
    """The constants of the search.

    Attributes:
        exploration: PUCT's constant, c_puct.
        widening: Large trees gain from being wider, so that constant is multiplied by
            sqrt(1 + widening * sqrt(visits)).
        temperature: Priors are softmax(child value / temperature).
        trust: The move is chosen by value + trust * ln(visits), a lower confidence bound.
        inertia: The prior count: how many visits the network's value of a node counts as.
        forgiveness: An off-policy correction: the share of an exploring move's shortfall from the
            best move that is added back on the way up.
        doubt: A soft maximum against maximisation bias: it moves a leaf's value from its best
            reply's toward its replies' mean.
    """

    exploration: float = 0.4
    widening: float = 0.2
    temperature: float = 0.3
    trust: float = 0.03
    inertia: float = 2.0
    forgiveness: float = 0.5
    doubt: float = 0.4


class Evaluator(NamedTuple):
    """The network, scratch space for it, and the constants: what steers one thread's search."""

    tables: Tables
    hidden: Array
    tuning: Tuning


@kernel
def puct_search(
    tree: Tree,
    evaluator: Evaluator,
    states: Array,
    expansions: int,
    fresh: bool,
    result: SearchResult,
) -> None:
    """Search each position; unless `fresh`, go on with the one that the tree holds."""
    for game in range(len(states)):
        if fresh:
            clear(tree)
        grow(tree, evaluator, ROOT, states[game], expansions)
        write_result(tree.nodes, evaluator.tuning.trust, result, game)


@kernel
def grow(tree: Tree, evaluator: Evaluator, root: int, state: Array, expansions: int) -> bool:
    """Search below node `root`, whose position is `state`. False once more cannot help."""
    nodes, tuning = tree.nodes, evaluator.tuning
    for _ in range(expansions):
        if not has_room(tree) or (nodes[root].proven and nodes[root].children):
            return False
        copy_state(state, tree.leaf)
        index, depth = root, 0
        tree.path[0] = root
        while nodes[index].children:
            index, shortfall = _select(nodes, index, tuning)
            depth += 1
            tree.path[depth], tree.corrections[depth] = index, tuning.forgiveness * shortfall
            play(tree.leaf, nodes[index].move)
        back_up(tree, depth, _expand(tree, evaluator, index), tuning.inertia)
    return True


@kernel
def _select(nodes: Array, index: int, tuning: Tuning) -> tuple[int, float]:
    """The unproven child to search, which an unproven node always has, and how much worse than
    the best child it looks."""
    visits, first = np.float32(nodes[index].visits), np.int64(nodes[index].first_child)
    widened = visits * (np.float32(1) + np.float32(tuning.widening) * math.sqrt(visits))
    reach = np.float32(tuning.exploration) * math.sqrt(widened)
    best_key, best_value = -(1 << 62), np.float32(-1)
    for candidate in children_of(nodes, index):
        child = nodes[candidate]
        score = child.value + reach * child.prior / np.float32(1 + child.visits)
        score = np.float32(-2) if child.proven else score
        # With the child's place in the score's low byte, no branch has to be predicted.
        best_key = max(best_key, (int(score * _SCORE_STEPS) << 8) | int(candidate - first))
        best_value = max(best_value, child.value)
    best = int(first + (best_key & 0xFF))
    return best, best_value - nodes[best].value


@kernel
def _expand(tree: Tree, evaluator: Evaluator, index: int) -> float:
    """Add and score the leaf's children. Returns its value: about the best reply's, negated."""
    tables, hidden, leaf, child = evaluator.tables, evaluator.hidden, tree.leaf, tree.child
    mover = leaf[MOVER] & 1
    sum_boards(tables, leaf, 1 - mover, hidden)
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
            value, proven = -evaluate_child(tables, hidden, leaf, child, BOARD_OF[move]), False
        add_node(tree, move, value, proven)
        best = max(best, value)
    children = tree.nodes[tree.size[0] - count : tree.size[0]]
    mean = _set_priors(children, best, evaluator.tuning.temperature)
    if try_to_prove(tree.nodes, index):
        return float(tree.nodes[index].value)
    return evaluator.tuning.doubt * (best - mean) - best


@kernel
def _set_priors(children: Array, best: float, temperature: float) -> float:
    """Returns the children's mean value under those priors."""
    total = mean = np.float32(0)
    for child in children:
        # (1 + x / 16) ** 16 is close enough to exp(x), and needs no library call.
        child.prior = max(1 + (child.value - best) * (1 / (16 * temperature)), 0.5) ** 16
        total += child.prior
    for child in children:
        child.prior /= total
        mean += child.prior * child.value
    return float(mean)


class Thinker:
    """Holds one tree. Any position may follow any other; a continuation is merely faster."""

    def __init__(self, evaluator: Evaluator, rules: Rules) -> None:
        self._evaluator = evaluator
        self._tree, self._spare = new_tree(MOST_NODES), new_tree(MOST_NODES)
        # Play both sides once, so that no kernel is loaded while a clock runs.
        state = rules.empty_state()
        self._chosen: int | None = None
        self._after_choice = state.copy()
        play(state, self.think(state, deadline=0))
        copy_subtree(self._tree, ROOT, self._spare)
        self.write_result(empty_result(1), 0)

    @property
    def nodes(self) -> Array:
        """The tree of the last position thought about; its root is node 0."""
        return self._tree.nodes

    def think(self, state: Array, deadline: float) -> int:
        """The best move found in an unfinished game by `deadline`, on `time.perf_counter`."""
        self._move_root_to(state)
        self._chosen = None  # so that an interrupted search is never continued
        while grow(self._tree, self._evaluator, ROOT, state, _EXPANSIONS_BETWEEN_CLOCK_CHECKS):
            if time.perf_counter() >= deadline:
                break
            stop_if_given_up()
        self._chosen = self.best_reply(ROOT)
        move = int(self.nodes[self._chosen]["move"])
        self._after_choice = state.copy()
        play(self._after_choice, move)
        return move

    def write_result(self, result: SearchResult, row: int) -> None:
        write_result(self.nodes, self._evaluator.tuning.trust, result, row)

    def best_reply(self, index: int) -> int:
        return best_child(self.nodes, index, self._evaluator.tuning.trust)

    def children(self, index: int) -> dict[int, int]:
        """The nodes below one, by their moves."""
        first, count = self.nodes[["first_child", "children"]][index].item()
        return {int(self.nodes["move"][at]): at for at in range(first, first + count)}

    def _move_root_to(self, state: Array) -> None:
        reply = int(state[LAST_MOVE])
        index = None if self._chosen is None else self.children(self._chosen).get(reply)
        if index is not None:
            play(self._after_choice, reply)
        if index is not None and np.array_equal(self._after_choice, state):
            copy_subtree(self._tree, index, self._spare)
            self._tree, self._spare = self._spare, self._tree
        else:
            clear(self._tree)
