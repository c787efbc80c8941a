"""`mcts[:N]`."""

import re

import numpy as np

from uttt_agents.search.mcts import mcts_moves
from uttt_agents.search.tree import new_tree
from uttt_env import checks
from uttt_env.agent import Agent, Batch
from uttt_env.arrays import Array
from uttt_env.errors import OptionError
from uttt_env.threads import core_count, in_parts

DEFAULT_SIMULATIONS = 1000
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

        in_parts(search, len(batch), threads_for(self.threads, len(batch) * self.simulations))
        return actions


def threads_for(wanted: int | None, steps: int) -> int:
    return 1 if steps < _STEPS_WORTH_A_THREAD else wanted or core_count()


def mcts_from_name(argument: str | None) -> Agent:
    if argument is None:
        return Mcts()
    if not re.fullmatch("[0-9]{1,12}", argument):
        raise OptionError(f"mcts takes a number of simulations, as in mcts:1000, not {argument!r}")
    return Mcts(int(argument))
