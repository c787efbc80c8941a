"""The champion's search against a clock, with its tree carried from move to move."""

import time

import numpy as np

from uttt_agents.champion.puct import Evaluator, grow
from uttt_agents.search.tree import (
    MOST_NODES,
    ROOT,
    SearchResult,
    best_child,
    children_of,
    clear,
    copy_subtree,
    empty_result,
    new_tree,
    write_result,
)
from uttt_env.arrays import Array
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import play
from uttt_env.engine.state import LAST_MOVE
from uttt_env.rules import Rules
from uttt_env.support.threads import stop_if_given_up

_EXPANSIONS_BETWEEN_LOOKS = 256  # at the clock: about a third of a millisecond
_NOT_FOUND = -1


class Thinker:
    """Holds one tree. Any position may follow any other; a continuation is merely faster."""

    def __init__(self, evaluator: Evaluator, rules: Rules) -> None:
        self._evaluator = evaluator
        self._tree, self._spare = new_tree(MOST_NODES), new_tree(MOST_NODES)
        # Play both sides once, so that no kernel is loaded while a clock runs.
        state = rules.empty_state()
        self._chosen, self._after_choice = ROOT, state.copy()
        clear(self._tree)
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
        self._chosen = _NOT_FOUND  # so that an interrupted search is never continued
        while grow(self._tree, self._evaluator, ROOT, state, _EXPANSIONS_BETWEEN_LOOKS):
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

    def _move_root_to(self, state: Array) -> None:
        reply = int(state[LAST_MOVE])
        index = _NOT_FOUND
        if self._chosen != _NOT_FOUND:
            index = _child_with_move(self.nodes, self._chosen, reply)
        if index != _NOT_FOUND:
            play(self._after_choice, reply)
        if index != _NOT_FOUND and np.array_equal(self._after_choice, state):
            copy_subtree(self._tree, index, self._spare)
            self._tree, self._spare = self._spare, self._tree
        else:
            clear(self._tree)


@kernel
def _child_with_move(nodes: Array, index: int, move: int) -> int:
    for child in children_of(nodes, index):
        if nodes[child].move == move:
            return child
    return _NOT_FOUND
