"""Scoring one agent against one opponent."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypedDict

from uttt_agents.evaluation.cell_order import order_warnings
from uttt_agents.evaluation.match import Match, PlayedGame, refused_move
from uttt_agents.evaluation.recorder import recording
from uttt_agents.evaluation.statistics import Sample
from uttt_agents.reports import Block, Report, Table, Verbatim, span
from uttt_env.errors import AgentError, OptionError
from uttt_env.players.agent import Agent
from uttt_env.players.opponents import AgentLike, make_agent
from uttt_env.rules import PLAYERS, Player, Rules
from uttt_env.support import checks

MOST_GAMES = 10_000_000
FEW_DISTINCT = 0.5  # the share of distinct games below which a report warns


class Tally(TypedDict):
    wins: int
    draws: int
    losses: int


class _MaybeTraced(TypedDict, total=False):
    traceback: str  # of an isolated agent's exception


class Forfeit(_MaybeTraced):
    game: int  # its number in the match
    by: Literal["agent", "opponent"]
    reason: str


@dataclass(frozen=True)
class Evaluation(Report):
    """A match from the agent's side. `str` gives the report that `uttt eval` prints.

    Attributes:
        agent, opponent, rules, opening, seed, games: The conditions of the match.
        wins, draws, losses: The agent's; `by_seat` has them as "X" and as "O".
        score: The mean of 1 for a win, 0.5 for a draw and 0 for a loss.
        interval: Its 95 % interval, over openings rather than games; repeated ones count once.
        distinct_games: How many differ in their moves or in which side started.
        illegal_moves: The agent's; each lost its game.
        forfeits: Every game that either side lost by forfeit.
        seconds_per_move: The mean time of "agent" and "opponent", shared out over a batch.
        warnings: Why the score may mislead.
    """

    agent: str
    opponent: str
    rules: str
    opening: int
    seed: int
    games: int
    wins: int
    draws: int
    losses: int
    score: float
    interval: tuple[float, float]
    by_seat: dict[Player, Tally]
    distinct_games: int
    illegal_moves: int
    forfeits: list[Forfeit]
    seconds_per_move: dict[str, float]
    warnings: list[str]

    @classmethod
    def of(cls, match: Match, games: list[PlayedGame]) -> "Evaluation":
        """Sum up the finished `games` of `match`."""
        sample = sample_of(match, games)
        distinct = len(set(map(_identity, games)))
        forfeits = [_describe_forfeit(game) for game in games if game.forfeit is not None]
        seats = [match.seat] if match.seat else PLAYERS
        return cls(
            agent=match.agent.name,
            opponent=match.opponent.name,
            rules=str(match.rules),
            opening=match.opening,
            seed=match.seed,
            games=len(games),
            **_tally(games),
            score=sample.score,
            interval=sample.interval,
            by_seat={seat: _tally(g for g in games if g.seat == seat) for seat in seats},
            distinct_games=distinct,
            illegal_moves=sum(game.illegal_move and not game.points for game in games),
            forfeits=forfeits,
            seconds_per_move={
                name: sum(g.seconds[side] for g in games) / (sum(g.turns[side] for g in games) or 1)
                for side, name in enumerate(("agent", "opponent"))
            },
            warnings=_warnings(match, games, distinct),
        )

    def _blocks(self) -> list[Block]:
        rows = [(f"as {seat}", *tally.values()) for seat, tally in self.by_seat.items()]
        rows.append(("all", self.wins, self.draws, self.losses))
        own, theirs = (f"{1000 * seconds:.3g} ms" for seconds in self.seconds_per_move.values())
        return [
            f"{self.agent} against {self.opponent}",
            f"{self.games} games, {self.rules} rules, opening of {self.opening}, seed {self.seed}",
            Table(("", "wins", "draws", "losses"), rows),
            f"score {self.score:.3f}, 95 % interval {span(self.interval)}",
            f"{self.distinct_games} distinct games, {self.illegal_moves} illegal moves, "
            f"{own} a move against {theirs}",
            *first_tracebacks([self]),
        ]

    def forfeits_by_name(self) -> Iterator[tuple[str, Forfeit]]:
        """Each forfeit, with the name of the player who forfeited."""
        names = {"agent": self.agent, "opponent": self.opponent}
        return ((names[forfeit["by"]], forfeit) for forfeit in self.forfeits)


def evaluate(
    agent: AgentLike,
    opponent: AgentLike = "cpu",
    games: int = 1000,
    seed: int = 0,
    opening: int | None = None,
    rules: str | Rules | None = None,
    seat: str | None = None,
    observation: str = "planes",
    record: str | os.PathLike[str] | None = None,
    only_losses: bool = False,
    on_game: Callable[[PlayedGame], None] = lambda _game: None,
) -> Evaluation:
    """Score an agent against an opponent. Each random opening is played from both seats.

    Args:
        agent: A name, a path, a network, a model, an `Agent` or `f(observation, mask)`.
        opponent: The same.
        games: How many to play.
        seed: Fixes the openings and both players' randomness.
        opening: Random moves before each game: by default 4, or none with an `exec:` bot.
        rules: By default the agent's own, else the opponent's, else "standard".
        seat: "X" or "O" to fix the agent's seat.
        observation: The format in which a function receives positions.
        record: A folder to save the games in; with `only_losses`, the agent's losses alone.
        on_game: Is called with each finished game.

    >>> from uttt_agents import evaluate
    >>> result = evaluate("line-builder", opponent="random", games=100)
    >>> result.wins, result.draws, result.losses, result.score
    (79, 1, 20, 0.795)
    """
    if only_losses and record is None:
        raise OptionError("--only-losses needs --record DIR")
    players = make_agent(agent, observation), make_agent(opponent, observation)
    match = Match.between(*players, rules, opening, seed, seat)
    game_numbers(games)
    match.prepare()  # so that whatever is refused is refused before the folder is made
    with recording(record, match) as save:

        def keep(game: PlayedGame) -> None:
            if not (only_losses and game.points):
                save(game)
            on_game(game)

        played = play_match(match, games, keep)
    result = Evaluation.of(match, played)
    return replace(result, warnings=_doubts_about_order(match, played) + result.warnings)


def play_match(
    match: Match, games: int, on_game: Callable[[PlayedGame], None] = lambda _game: None
) -> list[PlayedGame]:
    played = []
    for game in match.play(game_numbers(games)):
        # A broken opponent would flatter the agent.
        if game.illegal_move and game.points and not match.opponent.can_forfeit:
            raise AgentError(f"opponent {match.opponent.name!r} answered with the {game.forfeit}")
        played.append(game)
        on_game(game)
    return played


def game_numbers(games: int) -> range:
    return range(checks.integer("games", games, 1, MOST_GAMES))


def sample_of(match: Match, games: list[PlayedGame]) -> Sample:
    scores, plays = by_opening(match, games)
    sample = Sample.of(scores, len(set(plays)))
    # After an odd number of games the last opening has one, which must not count double.
    return sample._replace(score=sum(game.points for game in games) / len(games))


def by_opening(match: Match, games: list[PlayedGame]) -> tuple[list[float], list[Hashable]]:
    """Each opening's mean score, and what tells its games from those of another."""
    grouped = itertools.groupby(games, lambda game: game.number // match.games_per_opening)
    openings = [list(group) for _, group in grouped]
    scores = [sum(game.points for game in group) / len(group) for group in openings]
    return scores, [tuple(map(_identity, group)) for group in openings]


def first_tracebacks(matches: Iterable[Evaluation]) -> list[Block]:
    """One traceback for each player that has any."""
    found: dict[str, str] = {}
    for match in matches:
        for name, forfeit in match.forfeits_by_name():
            if "traceback" in forfeit:
                found.setdefault(name, forfeit["traceback"])
    return [Verbatim(f"The first failure of {name}:\n{text}") for name, text in found.items()]


def merged_warnings(matches: Sequence[Evaluation]) -> list[str]:
    """The warnings of many matches: each once, with a player's forfeits added up."""
    reasons: dict[str, list[str]] = {}
    pairs: dict[str, list[Evaluation]] = {}
    for match in matches:
        own: dict[str, list[str]] = {}
        for name, forfeit in match.forfeits_by_name():
            own.setdefault(name, []).append(forfeit["reason"])
            reasons.setdefault(name, []).append(forfeit["reason"])
        about_forfeits = {_forfeit_warning(*entry) for entry in own.items()}
        for warning in (each for each in match.warnings if each not in about_forfeits):
            pairs.setdefault(warning, []).append(match)
    merged = [f"{_where(where)}: {warning}" for warning, where in pairs.items()]
    return merged + [_forfeit_warning(*entry) for entry in reasons.items()]


def _where(matches: list[Evaluation]) -> str:
    first = f"{matches[0].agent} against {matches[0].opponent}"
    return first if len(matches) == 1 else f"in {len(matches)} matches"


def _forfeit_warning(name: str, reasons: list[str]) -> str:
    return f"{name} forfeited {len(reasons)} game(s), first by: {reasons[0]}"


def _identity(game: PlayedGame) -> tuple[bool, bytes]:
    """Two games are the same if the same side started and the same moves followed."""
    return game.seat == game.first, game.moves


def _describe_forfeit(game: PlayedGame) -> Forfeit:
    forfeit = Forfeit(
        game=game.number, by="opponent" if game.points else "agent", reason=str(game.forfeit)
    )
    if game.traceback is not None:
        forfeit["traceback"] = game.traceback
    return forfeit


def _tally(games: Iterable[PlayedGame]) -> Tally:
    points = Counter(game.points for game in games)
    return {"wins": points[1], "draws": points[0.5], "losses": points[0]}


def _warnings(match: Match, games: list[PlayedGame], distinct: int) -> list[str]:
    warnings = match.caveats()
    if distinct < FEW_DISTINCT * len(games):
        warnings.append(
            f"only {distinct} of {len(games)} games were distinct, so the score says little; "
            "more opening moves give more variety"
        )
    if len(games) % match.games_per_opening:
        warnings.append("the number of games is odd, so the last opening was played as X only")
    for agent, losing_points in (match.agent, 0), (match.opponent, 1):
        if not agent.takes_openings:
            warnings.append(f"{agent.name} cannot take an opening: games began on the empty board")
        lost = [game for game in games if game.points == losing_points]
        if reasons := [game.forfeit for game in lost if game.forfeit]:
            warnings.append(_forfeit_warning(agent.name, reasons))
        if 2 * sum(game.illegal_move for game in lost) > len(games):
            warnings.append(_advice_on_illegal_moves(agent))
    return list(dict.fromkeys(warnings))


def _doubts_about_order(match: Match, games: list[PlayedGame]) -> list[str]:
    warnings = []
    for agent, losing_points in (match.agent, 0), (match.opponent, 1):
        lost = (game for game in games if game.illegal_move and game.points == losing_points)
        illegal = [refused_move(game, match.rules) for game in itertools.islice(lost, 100)]
        warnings += order_warnings(agent, match.rules, illegal)
    return list(dict.fromkeys(warnings))


def _advice_on_illegal_moves(agent: Agent) -> str:
    remedy = "it has to pick among the moves where the mask is true"
    if agent.has_opinion:
        remedy = (
            f"play it as legal:{agent.name} (in Python, uttt_agents.Legal(model)), and train it "
            'with masks, or else with illegal_move="random"'
        )
    return f"{agent.name} lost most games by illegal moves: {remedy}"
