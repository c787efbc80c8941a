"""The agent protocol: a batch of positions in, one action each out. And checking the answers."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.chance import new_streams
from uttt_env.engine.state import CELLS, LAST_MOVE, NO_MOVE, RESULT
from uttt_env.errors import AgentError, ForfeitError, GameOverError, OptionError, UtttWarning
from uttt_env.game import Game
from uttt_env.games import Games
from uttt_env.position import checked_states
from uttt_env.rules import Rules, get_rules, same_game
from uttt_env.spaces import Observation, observe_rows
from uttt_env.support import checks


@dataclass(frozen=True)
class Batch:
    """Positions in which an agent is to move.

    Attributes:
        rules: The variant that is played.
        states: The engine's rows, (n, 32) int16, whose layout is opaque.
        streams: Each game's random state, (n, 1) uint64, fresh on every move. An agent that
            takes its randomness from here is reproducible from the caller's seed.
    """

    rules: Rules
    states: Array
    streams: Array

    def __post_init__(self) -> None:
        rules = get_rules(self.rules)
        states, streams = checked_states(self.states, rules), np.asarray(self.streams)
        if streams.shape != (len(states), 1) or streams.dtype.kind not in "iu":
            raise OptionError(f"a batch of {len(states)} needs uint64 streams ({len(states)}, 1)")
        if np.count_nonzero(states[:, RESULT]):
            finished = np.flatnonzero(states[:, RESULT])[0]
            raise GameOverError(f"game {finished} is over, so there is no move to choose")
        vars(self).update(
            rules=rules, states=states, streams=np.require(streams, np.uint64, ["C", "W"])
        )

    @classmethod
    def of(cls, games: Game | Games, seed: int = 0) -> "Batch":
        """One `Game`'s position, seeded by `seed`, or those of `Games`, seeded by their own."""
        if isinstance(games, Games):
            return cls(games.rules, games.states, games.draw_streams())
        if games.result:
            raise GameOverError("the game is over, so there is no move to choose")
        streams = new_streams(1, checks.integer("seed", seed, 0), len(games.moves))
        return cls(games.rules, games.state[None], streams)

    def __len__(self) -> int:
        return len(self.states)

    @property
    def last_moves(self) -> Array:
        """(n,) actions that led to the positions; -1 on an empty board or in a given position."""
        return self.states[:, LAST_MOVE].astype(np.int64)

    def observe(self, kind: str = "planes") -> tuple[Observation, Array]:
        """Observations from the mover's side, and boolean masks (n, 81)."""
        return observe_rows(self.states, kind)

    def games(self) -> list[Game]:
        """Each position as a Game to look ahead in."""
        return [Game.from_state(state, self.rules) for state in self.states]

    def as_games(self) -> Games:
        """All positions as one `Games`, to look ahead in all at once."""
        return Games.from_states(self.states, self.rules, seed=int(self.streams.sum()))

    def generators(self) -> list[np.random.Generator]:
        """A NumPy generator for each game, seeded by its stream."""
        return [np.random.default_rng(stream) for stream in self.streams]


class Opinion(NamedTuple):
    """An agent's policy and value for a batch of positions.

    Attributes:
        probabilities: (n, 81), 0 for an illegal move.
        values: (n,), for the side to move: -1 is a loss and 1 a win. None if it has none.
    """

    probabilities: Array
    values: Array | None = None


class Agent(ABC):
    """Anything that plays. Subclasses write `act`; the rest has defaults.

    Attributes:
        name: What reports and errors call it.
        rules: The rules that it was made for, used where the caller names none.
        one_game_at_a_time: Whether matches should give it batches of one, as clocks need.
        takes_openings: Whether it can join a game that is under way.
        can_forfeit: Whether its faults only lose it the game, even as the opponent.
        caveats: Why its results may mislead. Reports repeat them.

    >>> from uttt_env import Agent, Game
    >>> class Lowest(Agent):
    ...     def act(self, batch):
    ...         planes, masks = batch.observe()
    ...         return masks.argmax(axis=1)
    >>> Lowest().choose(Game().after([40]))
    30
    """

    rules: Rules | None = None
    one_game_at_a_time = False
    takes_openings = True
    can_forfeit = False
    caveats: Sequence[str] = ()

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        # A shortcut that was written for the parent's play would not describe this class's.
        if {"act", "opinion"} & vars(cls).keys() and "act_with_opinion" not in vars(cls):
            cls.act_with_opinion = Agent.act_with_opinion  # type: ignore[method-assign]

    @property
    def name(self) -> str:
        """What reports and errors call it; by default its class's name."""
        return str(self.__dict__.get("_name", type(self).__name__))

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    @abstractmethod
    def act(self, batch: Batch) -> Array | Sequence[int]:
        """One legal action for each position of the batch: (n,) integers."""

    def opinion(self, batch: Batch) -> Opinion:
        """Optional: the policy and values, for `search:`, `sample:`, `legal:` and `--explain`."""
        raise no_opinion(self)

    def act_with_opinion(self, batch: Batch) -> tuple[Array | Sequence[int], Opinion]:
        """The moves of `act` with the opinion behind them, for `--explain`.

        By default both are asked with the same random state. Override it if one search gives both.
        """
        opinion = self.opinion(Batch(batch.rules, batch.states.copy(), batch.streams.copy()))
        return self.act(batch), opinion

    @property
    def has_opinion(self) -> bool:
        """Whether it can give its policy through `opinion`."""
        return type(self).opinion is not Agent.opinion

    def prepare(self, rules: Rules) -> None:  # noqa: B027
        """Called before play, to load what `rules` need or to refuse them."""

    def release(self, states: Array) -> None:  # noqa: B027
        """Called with the last rows of games that ended or were left, to free what they held."""

    def choose(self, game: Game, seed: int = 0) -> int:
        """This agent's move in one game."""
        return int(_choose(self, Batch.of(game, seed))[0])

    def choose_each(self, games: Games) -> Array:
        """This agent's move in each of `games`, none of which may be over."""
        return _choose(self, Batch.of(games)) if len(games) else np.empty(0, np.int64)


def prepare(agent: Agent, rules: Rules) -> None:
    """`agent.prepare`, noted so that `choose` need not call it again for every move."""
    agent.prepare(rules)
    vars(agent)["_prepared_for"] = rules


def ask(agent: Agent, rules: Rules, states: Array, streams: Array) -> Array:
    """The agent's answers as (n,) int64, legal or not. `streams` move on; `states` stay."""
    streams += np.uint64(0xD1B54A32D192ED03)  # fresh for an agent that only reads them
    return checked_answers(agent, Batch(rules, states.copy(), streams))


def checked_answers(agent: Agent, batch: Batch) -> Array:
    return as_actions(agent, batch, agent.act(batch))


def as_actions(agent: Agent, batch: Batch, answer: Array | Sequence[int]) -> Array:
    try:
        actions = np.asarray(answer)
    except (ValueError, TypeError):
        actions = np.array(NO_MOVE)
    if actions.shape != (len(batch),) or actions.dtype.kind not in "iu":
        raise AgentError(
            f"agent {agent.name!r} must answer {len(batch)} position(s) with as many integers, "
            f"not {actions.dtype} of shape {actions.shape}"
        )
    if isinstance(answer, list | tuple) and None in map(checks.as_int, answer):
        raise AgentError(f"agent {agent.name!r} answered with a bool, not an integer action")
    return np.array(actions, np.int64)


def caveats_of(agent: Agent, rules: Rules) -> list[str]:
    """What a reader of this agent's results under `rules` has to know."""
    caveats = list(agent.caveats)
    if isinstance(agent.rules, Rules) and not same_game(agent.rules, rules):
        caveats.append(f"was made for {agent.rules} rules, but plays under {rules}")
    return [f"{agent.name} {caveat}" for caveat in caveats]


def warn_of_caveats(agent: Agent, rules: Rules) -> None:
    for caveat in caveats_of(agent, rules):
        warnings.warn(caveat, UtttWarning, stacklevel=2)


def no_opinion(agent: Agent) -> AgentError:
    return AgentError(
        f"agent {agent.name!r} gives no move probabilities; "
        "networks, the searches and an Agent with an `opinion` method do"
    )


def illegal_answer(agent: Agent, action: int, game: Game) -> AgentError:
    return (ForfeitError if agent.can_forfeit else AgentError)(
        f"agent {agent.name!r} answered with the illegal move {action}; "
        f"the legal moves were {game.legal_moves()}"
    )


def _choose(agent: Agent, batch: Batch) -> Array:
    if vars(agent).get("_prepared_for") != batch.rules:
        prepare(agent, batch.rules)
    actions = ask(agent, batch.rules, batch.states, batch.streams)
    masks, in_range = batch.observe()[1], (actions >= 0) & (actions < CELLS)
    legal = in_range & masks[np.arange(len(batch)), actions % CELLS]
    if not legal.all():
        bad = legal.argmin()
        raise illegal_answer(agent, actions[bad], Game.from_state(batch.states[bad], batch.rules))
    return actions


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
