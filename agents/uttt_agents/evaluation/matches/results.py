"""`Evaluation`, the result of one match, and what a report of several says about them."""

import itertools
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypedDict

from uttt_agents.evaluation.checks.warnings import forfeit_warning, warnings_about
from uttt_agents.evaluation.matches.match import Match, PlayedGame
from uttt_agents.evaluation.statistics import Sample
from uttt_agents.reporting.reports import Block, Report, Table, Verbatim, span
from uttt_env.players.baselines import BASELINES
from uttt_env.rules import PLAYERS, PRESETS, Player

ALMOST_ALWAYS = 0.97
_RUNGS = "mcts:100", "champion:1", "champion:100", "champion:5000"  # 300 Elo apart, or more


class Tally(TypedDict):
    wins: int
    draws: int
    losses: int


class TurnedScore(TypedDict):
    score: float
    interval: tuple[float, float]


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
        turned: The "score" and "interval" of a smaller match against `cpu` or `line-builder` under
            the seven other symmetries. None for other opponents, and outside `evaluate`.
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
    turned: TurnedScore | None = None

    @classmethod
    def of(cls, match: Match, games: list[PlayedGame]) -> "Evaluation":
        """Sum up the finished `games` of `match`."""
        sample = sample_of(match, games)
        distinct = len(set(map(identity, games)))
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
            warnings=warnings_about(match, games, distinct),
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
            *self._turned_line(),
            f"{self.distinct_games} distinct games, {self.illegal_moves} illegal moves, "
            f"{own} a move against {theirs}",
            *advice_on([self]),
            *first_tracebacks([self]),
        ]

    def _turned_line(self) -> Iterator[str]:
        if self.turned:
            score, interval = self.turned["score"], span(self.turned["interval"])
            where = f"against {self.opponent} on a turned or mirrored board"
            yield f"{where}: {score:.3f}, 95 % interval {interval}"

    def forfeits_by_name(self) -> Iterator[tuple[str, Forfeit]]:
        """Each forfeit, with the name of the player who forfeited."""
        names = {"agent": self.agent, "opponent": self.opponent}
        return ((names[forfeit["by"]], forfeit) for forfeit in self.forfeits)


def warned(result: Evaluation, warnings: Sequence[str]) -> Evaluation:
    return replace(result, warnings=[*result.warnings, *warnings])


def advice_on(matches: Sequence[Evaluation]) -> Iterator[str]:
    """What to do next, if those matches of one agent are all too easy."""
    if min(match.score for match in matches) > ALMOST_ALWAYS:
        advice = advice_after_beating([match.opponent for match in matches], matches[0].rules)
        yield f"It wins almost always, so {advice}."


def first_tracebacks(matches: Iterable[Evaluation]) -> list[Block]:
    """One traceback for each player that has any."""
    found: dict[str, str] = {}
    for match in matches:
        for name, forfeit in match.forfeits_by_name():
            if "traceback" in forfeit:
                found.setdefault(name, forfeit["traceback"])
    return [Verbatim(f"The first failure of {name}:\n{text}") for name, text in found.items()]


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


def advice_after_beating(opponents: Collection[str], rules: str) -> str:
    """Which opponent to try, for an agent that almost always beats all `opponents`."""
    rungs = _RUNGS if rules in PRESETS else _RUNGS[:1]  # other rules have no champion
    beaten = max((rungs.index(name) + 1 for name in opponents if name in rungs), default=0)
    are_known = all(name in BASELINES or name in rungs for name in opponents)
    example = f", such as {rungs[beaten]}" if are_known and beaten < len(rungs) else ""
    return f"try a stronger opponent{example}"


def merged_warnings(matches: Sequence[Evaluation]) -> list[str]:
    """Each warning once, with a player's forfeits added up."""
    reasons: dict[str, list[str]] = {}
    pairs: dict[str, list[Evaluation]] = {}
    for match in matches:
        own: dict[str, list[str]] = {}
        for name, forfeit in match.forfeits_by_name():
            own.setdefault(name, []).append(forfeit["reason"])
            reasons.setdefault(name, []).append(forfeit["reason"])
        about_forfeits = {forfeit_warning(*entry) for entry in own.items()}
        for warning in (each for each in match.warnings if each not in about_forfeits):
            pairs.setdefault(warning, []).append(match)
    merged = [_with_place(warning, where) for warning, where in pairs.items()]
    return merged + [forfeit_warning(*entry) for entry in reasons.items()]


def _with_place(warning: str, matches: list[Evaluation]) -> str:
    if len(matches) > 1:
        return f"in {len(matches)} matches: {warning}"
    against = f"against {matches[0].opponent}"
    return warning if against in warning else f"{matches[0].agent} {against}: {warning}"


def sample_of(match: Match, games: list[PlayedGame]) -> Sample:
    scores, plays = by_opening(match, games)
    sample = Sample.of(scores, len(set(plays)))
    # After an odd number of games the last opening has one, which must not count double.
    return sample._replace(score=sum(game.points for game in games) / len(games))


def by_opening(match: Match, games: list[PlayedGame]) -> tuple[list[float], list[Hashable]]:
    """Each opening's mean score, and a key that is equal for openings with identical games."""
    grouped = itertools.groupby(games, lambda game: game.number // match.games_per_opening)
    openings = [list(group) for _, group in grouped]
    scores = [sum(game.points for game in group) / len(group) for group in openings]
    return scores, [tuple(map(identity, group)) for group in openings]


def identity(game: PlayedGame) -> tuple[bool, bytes]:
    """Two games are the same if the same side started and the same moves followed."""
    return game.seat == game.first, game.moves
