"""The published ladder, and placing an agent on it, or a series such as a run's snapshots."""

import itertools
import json
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uttt_agents.evaluation.checks.warnings import conventions_of
from uttt_agents.evaluation.matches.entrants import (
    Unloaded,
    is_pattern,
    natural_order,
    with_patterns_expanded,
)
from uttt_agents.evaluation.matches.match import (
    Match,
    Played,
    PlayedGame,
    check_one_game,
    game_numbers,
    play_match,
    rules_for,
)
from uttt_agents.evaluation.matches.results import (
    Evaluation,
    first_tracebacks,
    merged_warnings,
    sample_of,
)
from uttt_agents.evaluation.statistics import Rating, fit_elo, misfit
from uttt_agents.reporting.reports import Block, Report, Table
from uttt_env.errors import OptionError
from uttt_env.players.make_agent import AgentLike, make_agent
from uttt_env.players.names import AgentName
from uttt_env.rules import Rules, get_rules
from uttt_env.support import checks, files
from uttt_env.support.files import optional_output

_PROBES, _PROBE_GAMES = 3, 20
_NEAREST = 2
_RATED = ""  # the agent's name in the fit: no rung has it


@dataclass(frozen=True)
class Placement(Report):
    """An agent's place on the ladder of reference opponents, which are called rungs.

    Attributes:
        agent, rules: Their names.
        elo: Above random play.
        interval: Its 95 % interval, including the uncertainty of the rungs' own Elo.
        match_interval: The same without that, for comparing agents that played the same rungs.
        matches: Against the nearest rungs.
        warnings: Why the rating may mislead.
    """

    agent: str
    rules: str
    elo: float
    interval: tuple[float, float]
    match_interval: tuple[float, float]
    matches: list[Evaluation]
    warnings: Sequence[str] = ()

    def _blocks(self) -> list[Block]:
        own = Rating(self.elo, self.interval)
        scores = {match.opponent: f"{match.score:.3f}" for match in self.matches}
        rungs = {**ladder(get_rules(self.rules)), f"> {self.agent}": own}
        ranked = sorted(rungs, key=lambda name: -rungs[name].elo)
        rows = [(name, rungs[name], scores.get(name, "")) for name in ranked]
        margin = Rating(self.elo, self.match_interval).margin
        return [
            Table([f"{self.rules} rules", "Elo", "score against it"], rows),
            f"{self.agent}: Elo {own}, or ± {margin:.0f} relative to the rungs played",
            *first_tracebacks(self.matches),
        ]


def ladder(rules: Rules) -> dict[str, Rating]:
    """The rungs under a preset, best first. docs/evaluation.md says how they were measured."""
    ladders = json.loads(Path(__file__).with_name("ladder.json").read_text())
    if str(rules) not in ladders:
        raise OptionError(f"there are ladders for {', '.join(ladders)}, but none for {rules}")
    return {name: Rating.around(*rung) for name, rung in ladders[str(rules)].items()}


def rate(
    agent: AgentLike,
    games: int = 200,
    seed: int = 0,
    rules: str | Rules | None = None,
    observation: str = "planes",
    on_game: Callable[[PlayedGame], None] = lambda _game: None,
) -> Placement:
    """An agent's Elo, from matches against the two reference opponents nearest to its strength.

    Args:
        games: Against each of the two.
        agent, seed, rules, observation, on_game: As for `evaluate`.

    >>> from uttt_agents import rate
    >>> placement = rate(lambda observation, mask: mask.argmax(), games=40)
    >>> [match.opponent for match in placement.matches]
    ['cpu', 'random']
    """
    if isinstance(agent, list | tuple) or is_pattern(agent):
        raise OptionError("rate takes one agent; for a list or a pattern, use rate_series")
    player = make_agent(agent, observation)
    seed, rules = checks.integer("seed", seed, 0), rules_for([player], rules)
    rungs = ladder(rules)
    games = len(game_numbers(games))

    others = [rung for rung in rungs if rung != player.name]

    def play(count: int, elo: float, rank: int, match_seed: int) -> Played:
        """Play the rung that is `rank`-th nearest to `elo`, among those unlike the agent."""
        while True:
            rung = sorted(others, key=lambda name: abs(rungs[name].elo - elo))[rank]
            opponent = make_agent(rung)
            opponent.caveats = ()  # no warning about a folder with the rung's name
            match = Match.between(player, opponent, rules, seed=match_seed)
            played = play_match(match, range(count), on_game)
            if not _mirror_each_other(played) or len(others) <= _NEAREST:
                return match, played
            others.remove(rung)

    def fit(matches: list[Played]) -> tuple[Rating, float]:
        results = [(_RATED, match.opponent.name, sample_of(match, each)) for match, each in matches]
        ratings = fit_elo(results, {rung: rungs[rung].elo for _, rung, _ in results})
        return ratings[_RATED], misfit(results, ratings)

    # The probes only choose the rungs. Counting them too would bias the rating towards that choice.
    probes = []
    guess = max(rung.elo for rung in rungs.values()) / 2
    for probe in range(_PROBES):
        probes.append(play(_PROBE_GAMES, guess, 0, seed + _NEAREST + probe))
        guess = fit(probes)[0].elo
    matches = [play(games, guess, rank, seed + rank) for rank in range(_NEAREST)]
    (rating, widening), evaluations = fit(matches), [Evaluation.of(*each) for each in matches]
    rung_margin = sum(rungs[match.opponent].margin for match in evaluations) / _NEAREST
    overall = Rating.around(rating.elo, math.hypot(rating.margin, rung_margin))
    warnings = conventions_of([player], matches) + merged_warnings(evaluations)
    warnings += contradiction_warning(widening)
    warnings += [f"it is the rung {n}, so that match is left out" for n in rungs if n not in others]
    return Placement(player.name, str(rules), *overall, rating.interval, evaluations, warnings)


def contradiction_warning(widening: float) -> list[str]:
    if widening == 1:
        return []
    return [
        "the matches contradict each other, so one number describes the strength badly; "
        f"the intervals are widened {widening:.1f} times"
    ]


def _mirror_each_other(games: list[PlayedGame]) -> bool:
    """Whether swapping seats never changed a move, as when a player meets itself."""
    pairs = list(zip(games[::2], games[1::2], strict=False))
    return bool(pairs) and all(
        a.moves == b.moves and not (a.forfeit or b.forfeit) for a, b in pairs
    )


def games_in_a_rating(games: int) -> int:
    return _PROBES * _PROBE_GAMES + _NEAREST * games


@dataclass(frozen=True)
class Series(Report):
    """A rating for each of several agents.

    Attributes:
        rules: Their name.
        series: In natural order of their names; objects stay in the order given.
        plot: The file with the curve, if one was drawn.
        warnings: Why a rating may mislead.
    """

    rules: str
    series: list[Placement]
    plot: str | None
    warnings: list[str]

    def _blocks(self) -> list[Block]:
        rows = [
            (
                each.agent,
                Rating(each.elo, each.interval),
                f"± {Rating(each.elo, each.match_interval).margin:.0f}",
                ", ".join(f"{match.score:.2f} against {match.opponent}" for match in each.matches),
            )
            for each in self.series
        ]
        return [
            Table([f"{self.rules} rules", "Elo", "relative to its rungs", "scores"], rows),
            *first_tracebacks(match for each in self.series for match in each.matches),
            *([f"The curve is in {self.plot}"] if self.plot else []),
        ]


def rate_series(
    agents: AgentLike | Sequence[AgentLike],
    games: int = 200,
    seed: int = 0,
    rules: str | Rules | None = None,
    observation: str = "planes",
    plot: str | os.PathLike[str] | None = None,
    on_progress: Callable[[float], None] = lambda _share: None,
) -> Series:
    """Rate each of several agents, such as a run's snapshots: a learning curve in Elo.

    Args:
        agents: A list, a pattern such as "runs/a/snapshots/*", or a list with patterns.
        games, seed, rules, observation: As for `rate`.
        plot: A PNG file for the curve.
        on_progress: Is called with the share that is done.
    """
    warnings = list[str]()
    players = [Unloaded(each, observation) for each in _in_order(agents, warnings)]
    if rules is None:
        check_one_game(players)
    rules = rules_for(players, rules)
    total, done = len(players) * games_in_a_rating(len(game_numbers(games))), itertools.count(1)
    series = [
        rate(
            player.load(), games, seed, rules, on_game=lambda _game: on_progress(next(done) / total)
        )
        for player in players
    ]
    for each in series:
        warnings += [
            told if each.agent in told else f"{each.agent}: {told}" for told in each.warnings
        ]
    if plot is not None:
        with optional_output():
            from uttt_agents.reporting.plots import plot_series

            ratings = [(each.agent, each.elo, each.match_interval) for each in series]
            plot_series(files.user_path(plot), ratings, f"{rules} rules")
            return Series(str(rules), series, os.fspath(plot), warnings)
    return Series(str(rules), series, None, warnings)


def _in_order(agents: Any, warnings: list[str]) -> list[AgentLike]:
    listed = with_patterns_expanded(agents, warnings)
    if not listed:
        raise OptionError("a series needs at least one agent")
    if all(isinstance(each, str | os.PathLike) for each in listed):
        names = dict.fromkeys(str(AgentName.parse(each)) for each in listed)
        return [*sorted(names, key=natural_order)]
    return listed
