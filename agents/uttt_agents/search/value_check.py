"""Whether a guide's values would mislead a search, which needs them to hold for both sides.

A policy that was trained against weak opponents expects to win wherever it is to move. To a search,
every position is then good for the side to move, and a line's value follows its length alone.

The test compares the guide's values with the mean results of random rollouts, by their average
difference and their correlation.
"""

import functools

import numpy as np

from uttt_agents.search.forest import roll_out_each
from uttt_env.arrays import Array
from uttt_env.engine.chance import new_streams
from uttt_env.players.agent import Agent, Batch
from uttt_env.players.baselines import random_positions
from uttt_env.players.opinions import opinion_as_arrays
from uttt_env.rules import Rules

_GAMES, _ONE_IN, _ROLLOUTS = 96, 11, 32
# In these positions, self-play networks favour the side to move by up to 0.2, and PPO against the
# baselines by 0.8.
_MOST_BIAS = 0.4
_LEAST_CORRELATION = 0.3  # a little less than that of one random rollout


def fault_of_values(guide: Agent, rules: Rules) -> str | None:
    """What is wrong with the guide's values, if it has any, as the end of a sentence."""
    states, results = _positions_and_results(rules)
    batch = Batch(rules, states.copy(), new_streams(len(states), 0))
    values = opinion_as_arrays(guide, len(states), guide.opinion(batch)).values
    if values is None:
        return None
    values = values.clip(-1, 1)
    if abs(bias := (values - results).mean()) > _MOST_BIAS:
        return f"expect whichever side is to move to {'win' if bias > 0 else 'lose'}"
    if values.std() == 0 or np.corrcoef(values, results)[0, 1] < _LEAST_CORRELATION:
        return "say little about who is winning"
    return None


@functools.cache
def _positions_and_results(rules: Rules) -> tuple[Array, Array]:
    """Positions from all stages of random games, and the mover's mean result in random rollouts."""
    states = random_positions(rules, _GAMES)[::_ONE_IN]
    repeated = np.repeat(states, _ROLLOUTS, axis=0)
    results = np.empty(len(repeated))
    roll_out_each(repeated, new_streams(len(repeated), 1), results)
    return states, results.reshape(-1, _ROLLOUTS).mean(axis=1)
