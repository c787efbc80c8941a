"""What the tree searches have in common as agents, and `mcts[:N]`."""

from abc import abstractmethod
from collections.abc import Callable

from uttt_agents.search.mcts import mcts_search
from uttt_agents.search.tree import SearchResult, Tree, empty_result, new_tree, rows_of
from uttt_env.arrays import Array
from uttt_env.game import Game
from uttt_env.players.agent import Agent, Batch, Opinion
from uttt_env.rules import Rules
from uttt_env.support import checks
from uttt_env.support.threads import core_count, in_parts, stop_if_given_up

DEFAULT_SIMULATIONS = 1000
MOST_STEPS = 100_000_000
_STEPS_WORTH_A_THREAD = 200
_STEPS_A_CALL = 50_000  # about 0.1 s, during which Ctrl-C has to wait

# search(tree, games, steps, fresh, result) runs a search kernel on those games of the batch.
_SearchKernel = Callable[[Tree, slice, int, bool, SearchResult], None]


class SearchAgent(Agent):
    @abstractmethod
    def _search(self, batch: Batch) -> SearchResult: ...

    def act(self, batch: Batch) -> Array:
        return self._search(batch).actions

    def opinion(self, batch: Batch) -> Opinion:
        return SearchAgent.act_with_opinion(self, batch)[1]

    def act_with_opinion(self, batch: Batch) -> tuple[Array, Opinion]:
        actions, weights, values = self._search(batch)
        return actions, Opinion(weights / weights.sum(axis=1, keepdims=True), values)


def search_each(search: _SearchKernel, count: int, steps: int, threads: int | None) -> SearchResult:
    """Search `count` positions, on several threads and in calls that are short."""
    result = empty_result(count)
    games_a_call = max(1, _STEPS_A_CALL // steps)

    def search_part(part: slice) -> None:
        tree, (start, stop, _) = new_tree(steps), part.indices(count)
        for first in range(start, stop, games_a_call):
            games = slice(first, min(first + games_a_call, stop))
            for done in range(0, steps, _STEPS_A_CALL):
                stop_if_given_up()
                more = min(_STEPS_A_CALL, steps - done)
                search(tree, games, more, done == 0, rows_of(result, games))

    worth_threads = count * steps >= _STEPS_WORTH_A_THREAD
    in_parts(search_part, count, (threads or core_count()) if worth_threads else 1)
    return result


class Mcts(SearchAgent):
    """Monte Carlo tree search with random rollouts: the agent `mcts:N`.

    Args:
        simulations: For each move.
        threads: How many may share a batch; by default all cores. The moves do not depend on it.
    """

    def __init__(self, simulations: int = DEFAULT_SIMULATIONS, threads: int | None = None) -> None:
        self.simulations = checks.integer("simulations", simulations, 1, MOST_STEPS)
        self.threads = threads
        self.name = f"mcts:{simulations}"

    def prepare(self, rules: Rules) -> None:
        Mcts(1)._search(Batch.of(Game(rules)))  # so that no move's time includes loading the kernel

    def _search(self, batch: Batch) -> SearchResult:
        def search(tree: Tree, games: slice, steps: int, fresh: bool, result: SearchResult) -> None:
            mcts_search(tree, batch.states[games], batch.streams[games], steps, fresh, result)

        return search_each(search, len(batch), self.simulations, self.threads)


def mcts_from_name(argument: str | None) -> Agent:
    usage = "mcts takes a number of simulations, as in mcts:1000"
    if argument is None:
        return Mcts()
    return Mcts(int(checks.matching("[0-9]{1,12}", argument, usage)[0]))
