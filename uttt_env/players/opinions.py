"""Asking an agent for its policy and values, and checking what it says."""

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.chance import new_streams
from uttt_env.engine.state import CELLS
from uttt_env.errors import AgentError
from uttt_env.players.agent import Agent, Batch, Opinion, as_actions, no_opinion
from uttt_env.rules import Rules


def with_opinion(agent: Agent) -> Agent:
    """`agent`, which has to have an opinion."""
    if not agent.has_opinion:
        raise no_opinion(agent)
    return agent


def checked_opinion(agent: Agent, batch: Batch) -> Opinion:
    """The agent's opinion, with probabilities that add up to 1 over the legal moves."""
    return _checked_opinion(agent, batch.observe()[1], agent.opinion(batch))


def checked_answers_and_opinion(agent: Agent, batch: Batch) -> tuple[Array, Opinion]:
    masks, (answer, said) = batch.observe()[1], agent.act_with_opinion(batch)
    return as_actions(agent, batch, answer), _checked_opinion(agent, masks, said)


def opinion_as_arrays(agent: Agent, count: int, said: Opinion) -> Opinion:
    """Convert an opinion to float64, and check its shapes and that its values are finite."""
    given, values = said if isinstance(said, tuple) and len(said) == 2 else (said, None)
    probabilities = np.require(given, np.float64, ["C", "W", "E"])
    if probabilities.shape != (count, CELLS) or (values is not None and np.size(values) != count):
        raise AgentError(
            f"agent {agent.name!r} must give probabilities of shape {(count, CELLS)} "
            f"and values of shape ({count},) or None"
        )
    if values is not None:
        values = np.require(values, np.float64, ["C", "W", "E"]).reshape(count)
        if not np.isfinite(values).all():
            raise malformed_opinion(agent)
    return Opinion(probabilities, values)


def values_of(agent: Agent, rules: Rules, states: Array) -> Array | None:
    """The agent's values of positions outside any game, or None if it gives no values."""
    said = agent.opinion(Batch(rules, states.copy(), new_streams(len(states), 0)))
    agent.release(states)
    return opinion_as_arrays(agent, len(states), said).values


def malformed_opinion(agent: Agent) -> AgentError:
    return AgentError(
        f"agent {agent.name!r} gave an opinion that is negative, not finite, "
        "or 0 for every legal move"
    )


def _checked_opinion(agent: Agent, masks: Array, said: Opinion) -> Opinion:
    probabilities, values = opinion_as_arrays(agent, len(masks), said)
    probabilities = np.where(masks, probabilities, 0)
    totals = probabilities.sum(axis=1, keepdims=True)
    if not (np.isfinite(totals).all() and totals.all() and (probabilities >= 0).all()):
        raise malformed_opinion(agent)
    return Opinion(probabilities / totals, values)
