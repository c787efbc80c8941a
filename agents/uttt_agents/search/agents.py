"""The searches as agents: `mcts[:N]`, `champion[:N]` and `champion:90ms`."""

import re
import time
from pathlib import Path
from typing import Any

import numpy as np

from uttt_agents.search.mcts import mcts_moves
from uttt_agents.search.network import Network
from uttt_agents.search.puct import Guide, Tuning, puct_moves
from uttt_agents.search.thinker import Thinker
from uttt_agents.search.tree import new_tree
from uttt_agents.search.weights import load_network, same_game, shipped_network
from uttt_env import checks
from uttt_env.agent import Agent, Batch
from uttt_env.engine.jit import Array
from uttt_env.errors import AgentError, OptionError
from uttt_env.rules import Rules
from uttt_env.threads import core_count, in_parts

DEFAULT_SIMULATIONS = 1000
DEFAULT_EXPANSIONS = 5000
MOST_STEPS = 100_000_000
_STEPS_WORTH_A_THREAD = 200


class Mcts(Agent):
    """Monte Carlo tree search with `simulations` random rollouts a move."""

    def __init__(self, simulations: int = DEFAULT_SIMULATIONS, threads: int | None = None) -> None:
        self.simulations = checks.integer("simulations", simulations, 1, MOST_STEPS)
        self.threads = threads
        self.name = f"mcts:{simulations}"

    def act(self, batch: Batch) -> Array:
        actions = np.empty(len(batch), np.int64)

        def search(part: slice) -> None:
            tree = new_tree(self.simulations)
            states, streams = batch.states[part], batch.streams[part]
            mcts_moves(tree, states, streams, self.simulations, actions[part])

        in_parts(search, len(batch), _threads(self.threads, len(batch) * self.simulations))
        return actions


class _NetworkAgent(Agent):
    """An agent with its own network, or else with the shipped one for each game's rules."""

    def __init__(self, network: Network | None, tuning: Tuning | None) -> None:
        self.network = network
        self.rules = network.rules if network else None
        self.tuning = tuning or Tuning()

    def prepare(self, rules: Rules) -> None:
        self.guide(rules)

    def guide(self, rules: Rules) -> Guide:
        network = self.network or shipped_network(rules)
        if not same_game(network.rules, rules):
            raise AgentError(f"{self.name} has weights for {network.rules} rules, not for {rules}")
        return Guide(network.tables, network.new_hidden(), self.tuning)


class Champion(_NetworkAgent):
    """Search guided by a value network, `expansions` a move. It plays without randomness."""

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

    def act(self, batch: Batch) -> Array:
        actions = np.empty(len(batch), np.int64)

        def search(part: slice) -> None:
            tree, guide = new_tree(self.expansions), self.guide(batch.rules)
            puct_moves(tree, guide, batch.states[part], self.expansions, actions[part])

        in_parts(search, len(batch), _threads(self.threads, len(batch) * self.expansions))
        return actions


class TimedChampion(_NetworkAgent):
    """The champion on a clock, on one core. It keeps its tree from one move to the next."""

    one_game_at_a_time = True

    def __init__(
        self, milliseconds: int = 90, network: Network | None = None, tuning: Tuning | None = None
    ) -> None:
        super().__init__(network, tuning)
        self.milliseconds = checks.integer("milliseconds", milliseconds, 1, 3_600_000)
        self.name = f"champion:{milliseconds}ms"
        self._thinkers: dict[Rules, Thinker] = {}

    def prepare(self, rules: Rules) -> None:
        self._thinker(rules)

    def act(self, batch: Batch) -> list[int]:
        thinker = self._thinker(batch.rules)
        seconds = self.milliseconds / 1000
        return [thinker.think(state, time.perf_counter() + seconds) for state in batch.states]

    def _thinker(self, rules: Rules) -> Thinker:
        if rules not in self._thinkers:
            self._thinkers[rules] = Thinker(self.guide(rules), rules)
        return self._thinkers[rules]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_thinkers": {}}  # a copy grows a tree of its own


def _threads(wanted: int | None, steps: int) -> int:
    return 1 if steps < _STEPS_WORTH_A_THREAD else wanted or core_count()


def mcts_from_name(argument: str | None) -> Agent:
    if argument is None:
        return Mcts()
    if not re.fullmatch("[0-9]{1,12}", argument):
        raise OptionError(f"mcts takes a number of simulations, as in mcts:1000, not {argument!r}")
    return Mcts(int(argument))


def champion_from_name(argument: str | None, network: Network | None = None) -> Agent:
    if argument is None:
        return Champion(network=network)
    budget = re.fullmatch("([0-9]{1,12})(ms)?", argument)
    if not budget:
        raise OptionError(
            "champion takes expansions or a time, as in champion:1000 or champion:90ms, "
            f"not {argument!r}"
        )
    return (TimedChampion if budget[2] else Champion)(int(budget[1]), network)


def champion_from_file(path: Path, argument: str | None) -> Agent:
    return champion_from_name(argument, load_network(path))
