"""The checks that a report makes once for each agent. Nothing is converted."""

import contextlib

import numpy as np

from uttt_agents.evaluation.checks.cell_order import (
    RefusedMoves,
    order_of_illegal_moves,
    order_of_model,
)
from uttt_agents.evaluation.checks.values import kind_of_values
from uttt_agents.search.agent import SearchAgent
from uttt_agents.search.guided import Search
from uttt_env.players.agent import Agent
from uttt_env.players.sb3_agent import ModelAgent
from uttt_env.players.wrapper import unwrap
from uttt_env.rules import Rules


def convention_warnings(agent: Agent, rules: Rules, refused: RefusedMoves = ()) -> list[str]:
    """Each names a convention that fits far better than ours, and the line that converts it."""
    *wrappers, model = unwrap(agent)
    order, values = order_of_illegal_moves(refused), None
    if model.has_opinion and not isinstance(model, SearchAgent):
        model = model.as_network() if isinstance(model, ModelAgent) else model
        is_searched = any(isinstance(wrapper, Search) for wrapper in wrappers)
        # The caller's games have been played, and a question of our own must not cost their result.
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            order = order or order_of_model(model, rules)
            values = kind_of_values(model, rules, is_searched)
    return [f"{agent.name} {doubt}" for doubt in (order, values) if doubt]
