"""The ratings of a series of agents, such as the checkpoints of a run: a learning curve in Elo."""

import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from uttt_agents.evaluation.matches.entrants import Unloaded, natural_order, with_patterns_expanded
from uttt_agents.evaluation.matches.match import check_one_game, rules_for
from uttt_agents.evaluation.matches.results import first_tracebacks
from uttt_agents.evaluation.matches.scoring import game_numbers
from uttt_agents.evaluation.ratings.ladder import Placement, games_in_a_rating, rate
from uttt_agents.evaluation.statistics import Rating
from uttt_agents.reporting.reports import Block, Report, Table
from uttt_env.errors import OptionError
from uttt_env.players.make_agent import AgentLike
from uttt_env.players.names import AgentName
from uttt_env.rules import Rules
from uttt_env.support import files
from uttt_env.support.files import optional_output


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
    return Series(str(rules), series, None if plot is None else _plot(plot, series), warnings)


def _in_order(agents: Any, warnings: list[str]) -> list[AgentLike]:
    is_list = isinstance(agents, Sequence) and not isinstance(agents, str)
    listed = with_patterns_expanded(agents if is_list else [agents], warnings)
    if not listed:
        raise OptionError("a series needs at least one agent")
    if all(isinstance(each, str | os.PathLike) for each in listed):
        names = dict.fromkeys(str(AgentName.parse(each)) for each in listed)
        return [*sorted(names, key=natural_order)]
    return listed


def _plot(path: str | os.PathLike[str], series: list[Placement]) -> str | None:
    with optional_output():
        from uttt_agents.reporting.plots import plot_series

        ratings = [(each.agent, each.elo, each.match_interval) for each in series]
        plot_series(files.user_path(path), ratings, f"{series[0].rules} rules")
        return os.fspath(path)
    return None
