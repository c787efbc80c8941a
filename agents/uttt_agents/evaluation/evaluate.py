"""Scoring one agent against one opponent."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

from uttt_agents.evaluation.match import ILLEGAL_MOVE, Match, PlayedGame
from uttt_agents.evaluation.statistics import Sample
from uttt_env import checks
from uttt_env.errors import AgentError
from uttt_env.opponents import AgentLike, make_agent
from uttt_env.rules import PLAYERS, Rules

MOST_GAMES = 10_000_000
FEW_DISTINCT = 0.5  # the share of distinct games below which a report warns


@dataclass(frozen=True)
class Evaluation:
    """A match from the agent's side. `str` gives the report that `uttt eval` prints.

    Attributes:
        score: The mean of 1 for a win, 0.5 for a draw and 0 for a loss.
        interval: 95 %, over openings rather than games; repeated ones count once.
        by_seat: Wins, draws and losses as "X" and as "O".
        illegal_moves: The agent's; each lost its game.
        forfeits: For each game lost by forfeit: its number, who forfeited and why.
        seconds_per_move: The mean time of "agent" and "opponent", shared out over a batch.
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
    by_seat: dict[str, dict[str, int]]
    distinct_games: int
    illegal_moves: int
    forfeits: list[dict[str, Any]]
    seconds_per_move: dict[str, float]
    warnings: list[str]

    @classmethod
    def of(cls, match: Match, games: list[PlayedGame]) -> "Evaluation":
        sample = sample_of(match, games)
        distinct = len(set(map(_identity, games)))
        forfeits = [
            {"game": g.number, "by": "opponent" if g.points else "agent", "reason": g.forfeit}
            for g in games
            if g.forfeit is not None
        ]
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
            illegal_moves=sum(_ended_illegally(game) and not game.points for game in games),
            forfeits=forfeits,
            seconds_per_move={
                name: sum(g.seconds[side] for g in games) / (sum(g.turns[side] for g in games) or 1)
                for side, name in enumerate(("agent", "opponent"))
            },
            warnings=_warnings(match, games, distinct),
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        rows = {f"as {seat}": tally.values() for seat, tally in self.by_seat.items()}
        table = {
            "": ("wins", "draws", "losses"),
            **rows,
            "all": (self.wins, self.draws, self.losses),
        }
        own, theirs = (f"{1000 * seconds:.3g} ms" for seconds in self.seconds_per_move.values())
        low, high = self.interval
        lines = [
            f"{self.agent} against {self.opponent}",
            f"{self.games} games, {self.rules} rules, opening of {self.opening}, seed {self.seed}",
            *(f"{label:<6}" + "".join(f"{n:>8}" for n in row) for label, row in table.items()),
            f"score {self.score:.3f}, 95 % interval {low:.3f} to {high:.3f}",
            f"{self.distinct_games} distinct games, {self.illegal_moves} illegal moves, "
            f"{own} a move against {theirs}",
            *(f"warning: {warning}" for warning in self.warnings),
        ]
        return "\n".join(map(checks.printable, lines))


def evaluate(
    agent: AgentLike,
    opponent: AgentLike = "cpu",
    games: int = 1000,
    seed: int = 0,
    opening: int | None = None,
    rules: str | Rules | None = None,
    seat: str | None = None,
    observation: str = "planes",
) -> Evaluation:
    """Play each random opening from both seats, and report from the agent's side.

    Args:
        agent: A name, a model or its path, an `Agent`, or a function `f(observation, mask)`.
        opening: Random moves before each game: by default 4, or none with an `exec:` bot.
        rules: By default the agent's own, else the opponent's, else "standard".
        seat: "X" or "O" to fix the agent's seat.
        observation: The form in which a function receives positions.
    """
    players = make_agent(agent, observation), make_agent(opponent, observation)
    match = Match.between(*players, rules, opening, seed, seat)
    return Evaluation.of(match, play_match(match, games))


def play_match(
    match: Match, games: int, on_game: Callable[[PlayedGame], None] = lambda _game: None
) -> list[PlayedGame]:
    played = []
    for game in match.play(game_numbers(games)):
        # A broken opponent would flatter the agent. Only outside bots forfeit, with a warning.
        if _ended_illegally(game) and game.points:
            raise AgentError(f"opponent {match.opponent.name!r} answered with the {game.forfeit}")
        played.append(game)
        on_game(game)
    return played


def game_numbers(games: int) -> range:
    return range(checks.integer("games", games, 1, MOST_GAMES))


def sample_of(match: Match, games: list[PlayedGame]) -> Sample:
    by_opening = itertools.groupby(games, lambda game: game.number // match.games_per_opening)
    openings = [list(group) for _, group in by_opening]
    scores = [sum(game.points for game in group) / len(group) for group in openings]
    sample = Sample.of(scores, len({tuple(map(_identity, group)) for group in openings}))
    # After an odd number of games the last opening has one, which must not count double.
    return sample._replace(score=sum(game.points for game in games) / len(games))


def _identity(game: PlayedGame) -> tuple[bool, bytes]:
    """Two games are the same if the same side started and the same moves followed."""
    return game.seat == game.first, game.moves


def _ended_illegally(game: PlayedGame) -> bool:
    return (game.forfeit or "").startswith(ILLEGAL_MOVE)


def _tally(games: Iterable[PlayedGame]) -> dict[str, int]:
    points = Counter(game.points for game in games)
    return {"wins": points[1], "draws": points[0.5], "losses": points[0]}


def _warnings(match: Match, games: list[PlayedGame], distinct: int) -> list[str]:
    warnings = []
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
        reasons = [game.forfeit for game in games if game.forfeit and game.points == losing_points]
        if reasons:
            warnings.append(
                f"{agent.name} forfeited {len(reasons)} game(s), first by: {reasons[0]}"
            )
    return warnings
