"""Noticing an agent that numbers the cells board by board, where we number them row by row."""

import contextlib

import numpy as np

from uttt_agents.search.agent import SearchAgent
from uttt_env.arrays import Array
from uttt_env.engine.state import CELLS
from uttt_env.games import Games
from uttt_env.players.agent import Agent, Batch
from uttt_env.players.network_agent import NetworkAgent
from uttt_env.players.sb3_agent import ModelAgent
from uttt_env.players.wrapper import Wrapper
from uttt_env.rules import Rules
from uttt_env.spaces import BOARD_MAJOR

_PROBES, _PROBES_OPENING = 32, 12
_FEWEST_ILLEGAL = 5  # by chance, about one illegal move in ten is legal in the other order
_MOST = 0.9  # of illegal moves
_ADVICE = (
    "so it seems to number the cells as 9 * board + cell; nothing was converted, "
    "so reorder its outputs with uttt_env.BOARD_MAJOR"
)


def order_warnings(agent: Agent, rules: Rules, illegal: list[tuple[Array, int]]) -> list[str]:
    """`illegal` holds the mask and the answer of each illegal move that the agent has made."""
    legal_there = [0 <= move < CELLS and mask[BOARD_MAJOR[move]] for mask, move in illegal]
    if len(illegal) >= _FEWEST_ILLEGAL and np.mean(legal_there) >= _MOST:
        return [f"{agent.name} made illegal moves that are legal in board-major order, {_ADVICE}"]
    here, there = _shares_on_legal_cells(agent, rules)
    if there > 0.5 and there > 1.5 * here:
        return [
            f"{agent.name} puts {here:.0%} of its probability on legal cells, "
            f"but {there:.0%} in board-major order, {_ADVICE}"
        ]
    return []


def _shares_on_legal_cells(agent: Agent, rules: Rules) -> tuple[float, float]:
    """In our order and in the other; 0 for an agent that has no probabilities to show."""
    while isinstance(agent, Wrapper):
        agent = agent.inner
    if not agent.has_opinion or isinstance(agent, SearchAgent):
        return 0, 0
    agent = agent.as_network() if isinstance(agent, ModelAgent) else agent
    batch = Batch.of(Games(_PROBES, rules, _PROBES_OPENING, seed=0))
    masks = batch.observe()[1]
    # The caller's games have been played, and a question of our own must not cost their result.
    with contextlib.suppress(Exception), np.errstate(all="ignore"):
        if isinstance(agent, NetworkAgent):
            weights = agent.unmasked_probabilities(batch)
        else:
            weights = np.asarray(agent.opinion(batch)[0])
        agent.release(batch.states)
        shares = weights / weights.sum(axis=1, keepdims=True)
        return shares[masks].sum() / _PROBES, shares[:, BOARD_MAJOR][masks].sum() / _PROBES
    return 0, 0
