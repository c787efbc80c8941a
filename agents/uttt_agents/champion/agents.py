"""The champion as an agent: `champion[:N]`, `champion:90ms` and `FILE.npz`."""

import time
from pathlib import Path
from typing import Any

from uttt_agents.champion.network import Network
from uttt_agents.champion.puct import Evaluator, Thinker, Tuning, puct_search
from uttt_agents.champion.weights import load_network, shipped_network
from uttt_agents.search.agent import MOST_STEPS, SearchAgent, search_each
from uttt_agents.search.tree import SearchResult, Tree, empty_result
from uttt_env.errors import AgentError
from uttt_env.game import Game
from uttt_env.players.agent import Agent, Batch
from uttt_env.rules import Rules, same_game
from uttt_env.support import checks
from uttt_env.support.threads import lock_for

DEFAULT_EXPANSIONS = 5000


class _ChampionBase(SearchAgent):
    """An agent with its own network, or else with the shipped one for each game's rules."""

    def __init__(self, network: Network | None, tuning: Tuning | None) -> None:
        self.network = network
        self.rules = network.rules if network else None
        self.tuning = tuning or Tuning()

    def _evaluator(self, rules: Rules) -> Evaluator:
        network = self.network or shipped_network(rules)
        if not same_game(network.rules, rules):
            raise AgentError(f"{self.name} has weights for {network.rules} rules, not for {rules}")
        return Evaluator(network.tables, network.new_hidden(), self.tuning)


class Champion(_ChampionBase):
    """A tree search guided by a trained value network: the agent `champion:N`. It is deterministic.

    Args:
        expansions: For each move.
        network: By default the one that ships for the game's rules.
        tuning: The constants of the search.
        threads: How many may share a batch; by default all cores. The moves do not depend on it.
    """

    def __init__(
        self,
        expansions: int = DEFAULT_EXPANSIONS,
        network: Network | None = None,
        tuning: Tuning | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__(network, tuning)
        self.expansions = checks.integer("expansions", expansions, 1, MOST_STEPS)
        self.threads = threads
        self.name = f"champion:{expansions}"

    def prepare(self, rules: Rules) -> None:
        self._search_with(Batch.of(Game(rules)), 1)  # so that no move's time includes loading

    def _search(self, batch: Batch) -> SearchResult:
        return self._search_with(batch, self.expansions)

    def _search_with(self, batch: Batch, expansions: int) -> SearchResult:
        def search(tree: Tree, games: slice, steps: int, fresh: bool, result: SearchResult) -> None:
            evaluator = self._evaluator(batch.rules)
            puct_search(tree, evaluator, batch.states[games], steps, fresh, result)

        return search_each(search, len(batch), expansions, self.threads)


class TimedChampion(_ChampionBase):
    """The champion on a clock, on one core. It keeps its tree from one move to the next.

    Args:
        milliseconds: For each move.
        network, tuning: As for `Champion`.
    """

    one_game_at_a_time = True

    def __init__(
        self, milliseconds: int = 90, network: Network | None = None, tuning: Tuning | None = None
    ) -> None:
        super().__init__(network, tuning)
        self.milliseconds = checks.integer("milliseconds", milliseconds, 1, 3_600_000)
        self.name = f"champion:{milliseconds}ms"
        self._thinkers: dict[Rules, Thinker] = {}

    def prepare(self, rules: Rules) -> None:
        with lock_for(self):
            self._thinker(rules)

    def _search(self, batch: Batch) -> SearchResult:
        result = empty_result(len(batch))
        with lock_for(self):  # there is one tree, so threads take turns
            thinker = self._thinker(batch.rules)
            for row, state in enumerate(batch.states):
                thinker.think(state, time.perf_counter() + self.milliseconds / 1000)
                thinker.write_result(result, row)
        return result

    def _thinker(self, rules: Rules) -> Thinker:
        if rules not in self._thinkers:
            self._thinkers[rules] = Thinker(self._evaluator(rules), rules)
        return self._thinkers[rules]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_thinkers": {}}  # a copy grows a tree of its own


def champion_from_name(argument: str | None, network: Network | None = None) -> Agent:
    if argument is None:
        return Champion(network=network)
    usage = "champion takes expansions or a time, as in champion:1000 or champion:90ms"
    budget = checks.matching("([0-9]{1,12})(ms)?", argument, usage)
    return (TimedChampion if budget[2] else Champion)(int(budget[1]), network)


def champion_from_file(path: Path, argument: str | None) -> Agent:
    return champion_from_name(argument, load_network(path))
