"""The agent protocol: a batch of positions in, one action each out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uttt_env import checks
from uttt_env.arrays import Array
from uttt_env.engine.chance import new_streams
from uttt_env.engine.observe import FEATURES, observe_movers
from uttt_env.engine.state import CELLS, NO_MOVE, WIDTH
from uttt_env.errors import AgentError, GameOverError, OptionError
from uttt_env.game import Game
from uttt_env.rules import Rules
from uttt_env.spaces import Observation, observation_kind, present


@dataclass(frozen=True)
class Batch:
    """Positions in which an agent is to move.

    Attributes:
        states: The engine's rows, (n, 32) int16.
        streams: Each game's random state, (n, 1) uint64, fresh on every move. An agent that
            takes its randomness from here is reproducible from the caller's seed.
    """

    rules: Rules
    states: Array
    streams: Array

    def __post_init__(self) -> None:
        count = len(self.states)
        if (self.states.shape, self.streams.shape) != ((count, WIDTH), (count, 1)):
            raise OptionError(f"a batch needs states (n, {WIDTH}) and streams (n, 1)")

    def __len__(self) -> int:
        return len(self.states)

    def observe(self, kind: str = "planes") -> tuple[Observation, Array]:
        """Observations from the mover's side, and boolean masks (n, 81)."""
        features = np.empty((len(self), FEATURES), np.int8)
        masks = np.empty((len(self), CELLS), np.int8)
        observe_movers(self.states, features, masks)
        return present(observation_kind(kind), features, masks), masks.view(np.bool_)

    def games(self) -> list[Game]:
        """Each position as a Game to look ahead in."""
        return [Game.from_state(state, self.rules) for state in self.states]

    def generators(self) -> list[np.random.Generator]:
        """A NumPy generator for each game, seeded by its stream."""
        return [np.random.default_rng(stream) for stream in self.streams]


class Agent(ABC):
    """Anything that plays. Subclasses write `act`; the rest has defaults.

    Attributes:
        name: What reports and errors call it.
        rules: The rules that it was made for, used where the caller names none.
        one_game_at_a_time: Whether matches should give it batches of one, as clocks need.
        takes_openings: Whether it can join a game that is under way.
    """

    rules: Rules | None = None
    one_game_at_a_time = False
    takes_openings = True

    @property
    def name(self) -> str:
        return str(self.__dict__.get("_name", type(self).__name__))

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    @abstractmethod
    def act(self, batch: Batch) -> Array | Sequence[int]:
        """One legal action for each position of the batch."""

    def prepare(self, rules: Rules) -> None:  # noqa: B027
        """Called before play, to load what `rules` need or to refuse them."""

    def release(self, states: Array) -> None:  # noqa: B027
        """Called with the last rows of games that ended or were left, to free what they held."""

    def choose(self, game: Game, seed: int = 0) -> int:
        """This agent's move in one game."""
        if game.result:
            raise GameOverError("the game is over, so there is no move to choose")
        streams = new_streams(1, checks.integer("seed", seed, 0), len(game.moves))
        action = int(ask(self, game.rules, game.state[None], streams)[0])
        if action not in game.legal_moves():
            raise illegal_answer(self, action, game)
        return action


def ask(agent: Agent, rules: Rules, states: Array, streams: Array) -> Array:
    """The agent's answers as (n,) int64, legal or not. `streams` move on; `states` stay."""
    streams += np.uint64(0xD1B54A32D192ED03)  # so that an agent which only reads them sees new ones
    answer = agent.act(Batch(rules, states.copy(), streams))
    try:
        actions = np.asarray(answer)
    except ValueError:
        actions = np.array(NO_MOVE)
    if actions.shape != (len(states),) or actions.dtype.kind not in "iu":
        raise AgentError(
            f"agent {agent.name!r} must answer {len(states)} position(s) with as many integers, "
            f"not {actions.dtype} of shape {actions.shape}"
        )
    return np.ascontiguousarray(actions, np.int64)


def illegal_answer(agent: Agent, action: int, game: Game) -> AgentError:
    return AgentError(
        f"opponent {agent.name!r} answered with the illegal move {action}; "
        f"the legal moves were {game.legal_moves()}"
    )
