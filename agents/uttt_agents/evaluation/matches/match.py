"""The one match loop. Evaluation, tournaments, ratings and `uttt watch` all play through it."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from uttt_agents.evaluation.matches.entrants import Unloaded
from uttt_env.arrays import Array
from uttt_env.engine.batch import play_each
from uttt_env.engine.chance import LONGEST_OPENING, deal, new_streams
from uttt_env.engine.state import CELLS, MOVER, NO_MOVE, O_WINS, RESULT, UNDECIDED, new_states
from uttt_env.errors import AgentError, ForfeitError, OptionError, PartialForfeitError
from uttt_env.game import Game
from uttt_env.players.agent import Agent, ask, caveats_of, prepare
from uttt_env.rules import PLAYERS, RESULTS, Player, Result, Rules, get_rules, same_game
from uttt_env.support import checks
from uttt_env.support.threads import stop_if_given_up

DEFAULT_OPENING = 4
MOST_GAMES = 10_000_000
PERIODIC_SEED = 2**31  # training picks its best model on other games than those that report it
_BATCH = 256
_ILLEGAL = "illegal move "


@dataclass(frozen=True)
class PlayedGame:
    """A finished game, told from the side of the match's agent.

    Attributes:
        number: Its number in the match.
        seat, first, result: The agent's side, who started, and the winner or "draw".
        moves: The actions, with those of the opening.
        forfeit: Why the loser forfeited, if it did; `illegal_move` says whether that was why.
        seconds, turns: The thinking time and the number of moves, of the agent and the opponent.
        traceback: That of an isolated agent that forfeited.
    """

    number: int
    seat: Player
    first: Player
    moves: bytes
    result: Result
    forfeit: str | None
    seconds: tuple[float, float]
    turns: tuple[int, int]
    illegal_move: bool = False
    traceback: str | None = None

    @property
    def points(self) -> float:
        """The agent's: 1, 0.5 or 0."""
        return 0.5 if self.result == "draw" else float(self.result == self.seat)

    def replayed(self, rules: Rules) -> Game:
        """The same as a `Game`, under the `rules` of its match."""
        game = Game(rules, self.first).after(self.moves)
        if self.forfeit is not None:
            game.forfeit(self.forfeit)
        return game


@dataclass(frozen=True)
class Match:
    """An `agent`, its `opponent`, and the `rules`, `opening` and `seed` of `evaluate`.

    Games are numbered. Unless `seat` fixes the agent's side, games 2k and 2k + 1 share an
    opening, with the agent as X and as O. A game depends on the seed and its number alone, so
    any range of games can be played anywhere, in any order. Any `stand_ins` play in the opponent's
    place, each in turn for one game.
    """

    agent: Agent
    opponent: Agent
    rules: Rules
    opening: int
    seed: int
    seat: Player | None = None
    stand_ins: Sequence[Agent] = ()

    @classmethod
    def between(
        cls,
        agent: Agent,
        opponent: Agent,
        rules: str | Rules | None = None,
        opening: int | None = None,
        seed: int = 0,
        seat: str | None = None,
    ) -> "Match":
        """A match with checked conditions; those left out are the agents' own or the defaults."""
        agents = [agent, opponent]
        return cls(
            agent,
            opponent,
            rules_for(agents, rules),
            opening_for(agents, opening),
            checks.integer("seed", seed, 0),
            None if seat is None else checks.choice("seat", seat, PLAYERS),
        )

    @property
    def games_per_opening(self) -> int:
        """2, or 1 if the agent's seat is fixed."""
        return 1 if self.seat else 2

    @property
    def one_game_at_a_time(self) -> bool:
        """Whether either player needs batches of one."""
        return self.agent.one_game_at_a_time or self.opponent.one_game_at_a_time

    def seat_in(self, number: int) -> Player:
        """The agent's side in the game of that `number`."""
        return self.seat or PLAYERS[number % 2]

    def prepare(self) -> None:
        """Let both players load what the rules need, or refuse them."""
        for player in self.agent, *(self.stand_ins or [self.opponent]):
            prepare(player, self.rules)

    def caveats(self) -> list[str]:
        """Why the results of either player may mislead."""
        both = caveats_of(self.agent, self.rules) + caveats_of(self.opponent, self.rules)
        return list(dict.fromkeys(both))

    def play(
        self,
        numbers: range,
        watch: Callable[[Game], None] | None = None,
        on_game: Callable[[PlayedGame], None] = lambda _game: None,
    ) -> Iterator[PlayedGame]:
        """Play those games, in batches. With `watch`, one by one, showing it every position.

        They are yielded in order, after their batch. `on_game` gets each one as soon as it ends.
        """
        size = 1 if watch or self.one_game_at_a_time else _BATCH
        self.prepare()
        for start in range(0, len(numbers), size):
            yield from _Table(self, numbers[start : start + size]).play_out(watch, on_game)


Played = tuple[Match, list[PlayedGame]]


def play_match(
    match: Match,
    numbers: range,
    on_game: Callable[[PlayedGame], None] = lambda _game: None,
    watch: Callable[[Game], None] | None = None,
) -> list[PlayedGame]:
    def deliver(game: PlayedGame) -> None:
        # A broken opponent would flatter the agent, unless somebody sees the game.
        if game.illegal_move and game.points and not (match.opponent.can_forfeit or watch):
            raise AgentError(f"opponent {match.opponent.name!r} answered with the {game.forfeit}")
        on_game(game)

    return list(match.play(numbers, watch, deliver))


def game_numbers(games: int) -> range:
    return range(checks.integer("games", games, 1, MOST_GAMES))


def refused_move(game: PlayedGame, rules: Rules) -> tuple[Array, int]:
    """For a game that ended with an illegal move: the mask at that turn, and the move."""
    mask = Game(rules, game.first).after(game.moves).observe()[1]
    return mask, int(str(game.forfeit).removeprefix(_ILLEGAL))


def rules_for(agents: Sequence[Agent | Unloaded], rules: str | Rules | None) -> Rules:
    """The rules named, or else those of the first agent that brings some, or else the standard."""
    if rules is None:
        return next((agent.rules for agent in agents if agent.rules), Rules())
    return get_rules(rules)


def check_one_game(agents: Sequence[Agent | Unloaded]) -> None:
    named = [(agent.name, agent.rules) for agent in agents if agent.rules]
    for name, rules in named[1:]:
        if not same_game(rules, named[0][1]):
            raise OptionError(
                f"{named[0][0]} was made for {named[0][1]} rules and {name} for {rules}, "
                "so their scores do not compare"
            )


def opening_for(agents: Sequence[Agent | Unloaded], opening: int | None) -> int:
    bots = [agent.name for agent in agents if not agent.takes_openings]
    if opening is None:
        return 0 if bots else DEFAULT_OPENING
    if checks.integer("opening", opening, 0, LONGEST_OPENING) and bots:
        raise OptionError(f"{bots[0]} can only play from the empty board; leave out the opening")
    return int(opening)


def ask_or_forfeit(
    agent: Agent, rules: Rules, states: Array, streams: Array
) -> tuple[Array, dict[int, ForfeitError]]:
    """The agent's answers, and its forfeits by row. Those rows have NO_MOVE."""
    try:
        return ask(agent, rules, states, streams), {}
    except PartialForfeitError as error:
        error.actions[list(error.forfeits)] = NO_MOVE
        return error.actions, error.forfeits
    except ForfeitError as error:
        return np.full(len(states), NO_MOVE), dict.fromkeys(range(len(states)), error)


class _Table:
    """A batch of a match's games in progress. Side 0 is the agent and side 1 the opponent."""

    def __init__(self, match: Match, numbers: range) -> None:
        self.match, self.numbers = match, numbers
        count, opponents = len(numbers), match.stand_ins or [match.opponent]
        whose = np.array(numbers) % len(opponents)
        # Each player's side, and the games in which it plays.
        self.players = [(match.agent, 0, np.full(count, True))]
        self.players += [(each, 1, whose == index) for index, each in enumerate(opponents)]
        self.states = new_states(count)
        self.moves = np.empty((count, CELLS), np.uint8)
        self.lengths = np.full(count, match.opening)
        self.seats = np.array([PLAYERS.index(match.seat_in(number)) for number in numbers])
        self.streams = np.stack([new_streams(2, match.seed, 1, number) for number in numbers], 1)
        self.seconds = np.zeros((count, 2))
        self.turns = np.zeros((count, 2), np.int64)
        self.forfeits: dict[int, dict[str, Any]] = {}  # fields of `PlayedGame`
        self.starters = [self._deal(game) for game in range(count)]

    def play_out(
        self, watch: Callable[[Game], None] | None, on_game: Callable[[PlayedGame], None]
    ) -> list[PlayedGame]:
        played: dict[int, PlayedGame] = {}
        try:
            if watch:
                watch(self._in_progress())
            while (self.states[:, RESULT] == UNDECIDED).any():
                stop_if_given_up()
                for player, side, takes_part in self.players:
                    to_move = takes_part & (self.states[:, MOVER] == (self.seats ^ side))
                    games = np.flatnonzero(to_move & (self.states[:, RESULT] == UNDECIDED))
                    if len(games):
                        self._take_turn(player, side, games)
                        if watch:
                            watch(self._in_progress())
                    for game in games[self.states[games, RESULT] != UNDECIDED].tolist():
                        played[game] = self._played(game)
                        on_game(played[game])
        finally:
            for player, _, takes_part in self.players:
                player.release(self.states[takes_part])
        return [played[game] for game in range(len(self.numbers))]

    def _deal(self, game: int) -> Player:
        match = self.match
        stream = new_streams(1, match.seed, 0, self.numbers[game] // match.games_per_opening)[0]
        empty, scratch = match.rules.empty_state(), new_states(1)[0]
        opening, random_starter = self.moves[game, : match.opening], match.rules.starter == "random"
        return PLAYERS[deal(self.states[game], empty, random_starter, opening, stream, scratch)]

    def _take_turn(self, player: Agent, side: int, games: Array) -> None:
        states, streams = self.states[games], self.streams[side, games]
        started = time.perf_counter()
        actions, failures = ask_or_forfeit(player, self.match.rules, states, streams)
        self.seconds[games, side] += (time.perf_counter() - started) / len(games)
        self.turns[games, side] += 1
        legal = np.empty(len(games), np.bool_)
        play_each(states, actions, legal)
        self.states[games], self.streams[side, games] = states, streams
        moved = games[legal]
        self.moves[moved, self.lengths[moved]] = actions[legal]
        self.lengths[moved] += 1
        for row in np.flatnonzero(~legal).tolist():
            game, failure = games[row], failures.get(row)
            self.states[game, RESULT] = O_WINS - self.states[game, MOVER]
            self.forfeits[game] = (
                {"forfeit": str(failure), "traceback": failure.traceback}
                if failure
                else {"forfeit": f"{_ILLEGAL}{actions[row]}", "illegal_move": True}
            )

    def _in_progress(self) -> Game:
        return self._played(0).replayed(self.match.rules)

    def _played(self, game: int) -> PlayedGame:
        return PlayedGame(
            number=self.numbers[game],
            seat=PLAYERS[self.seats[game]],
            first=self.starters[game],
            moves=self.moves[game, : self.lengths[game]].tobytes(),
            result=RESULTS[self.states[game, RESULT]],
            seconds=tuple(self.seconds[game].tolist()),
            turns=tuple(self.turns[game].tolist()),
            **self.forfeits.get(game, {"forfeit": None}),
        )
