"""The base of every agent that is made of another."""

from uttt_env.arrays import Array
from uttt_env.players.agent import (
    Agent,
    Batch,
    Opinion,
    checked_answers,
    checked_answers_and_opinion,
    checked_opinion,
)
from uttt_env.rules import Rules


class Wrapper(Agent):
    """Does all that `inner` does, until a subclass says otherwise."""

    def __init__(self, inner: Agent) -> None:
        self.inner = inner
        self.rules, self.caveats = inner.rules, inner.caveats
        self.one_game_at_a_time = inner.one_game_at_a_time
        self.takes_openings = inner.takes_openings
        self.can_forfeit = inner.can_forfeit

    def act(self, batch: Batch) -> Array:
        return checked_answers(self.inner, batch)

    def opinion(self, batch: Batch) -> Opinion:
        return checked_opinion(self.inner, batch)

    def act_with_opinion(self, batch: Batch) -> tuple[Array, Opinion]:
        return checked_answers_and_opinion(self.inner, batch)

    @property
    def has_opinion(self) -> bool:
        return self.inner.has_opinion

    def prepare(self, rules: Rules) -> None:
        self.inner.prepare(rules)

    def release(self, states: Array) -> None:
        self.inner.release(states)


def unwrap(agent: Agent) -> list[Agent]:
    """`agent` and the agents inside it, from the outermost to the innermost."""
    return [agent, *unwrap(agent.inner)] if isinstance(agent, Wrapper) else [agent]
