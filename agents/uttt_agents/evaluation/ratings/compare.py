"""Whether one agent, or one way of training, is better than another."""

import itertools
import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from uttt_agents.evaluation.checks.warnings import convention_warnings, conventions_of
from uttt_agents.evaluation.matches.entrants import Unloaded, is_pattern, with_patterns_expanded
from uttt_agents.evaluation.matches.match import (
    Match,
    check_one_game,
    game_numbers,
    opening_for,
    play_match,
    rules_for,
)
from uttt_agents.evaluation.matches.results import (
    ALMOST_ALWAYS,
    Evaluation,
    advice_after_beating,
    by_opening,
    merged_warnings,
)
from uttt_agents.evaluation.statistics import paired_margin, runs_margin
from uttt_agents.reporting.reports import Block, Report, Table, span
from uttt_env.errors import OptionError
from uttt_env.players.make_agent import AgentLike, make_agent
from uttt_env.players.names import AgentName, without_trust
from uttt_env.rules import Rules
from uttt_env.support import files
from uttt_env.support.files import optional_output

Side = AgentLike | Sequence[AgentLike]


@dataclass(frozen=True)
class Comparison(Report):
    """Two sides against one opponent, on the same openings.

    Attributes:
        a, b, opponent, rules: Their names.
        scores: A's and B's.
        difference: A's score minus B's, with its 95 % `interval`.
        unit: What the interval counts: "opening", or "run" if a side has several.
        verdict: Which is better, or "too close to tell".
        matches: Each side's evaluations, by "A" and "B".
        plot: The file with the learning curves, if one was drawn.
        warnings: Why the verdict may mislead.
    """

    a: str
    b: str
    opponent: str
    rules: str
    scores: tuple[float, float]
    difference: float
    interval: tuple[float, float]
    unit: str
    verdict: str
    matches: dict[str, list[Evaluation]]
    plot: str | None
    warnings: list[str]

    def _blocks(self) -> list[Block]:
        rows = [
            (side, match.agent, f"{match.score:.3f}", span(match.interval))
            for side, matches in self.matches.items()
            for match in matches
        ]
        games = self.matches["A"][0].games
        return [
            f"{games} games each against {self.opponent}, {self.rules} rules, the same openings",
            Table(("", "agent", "score", "95 % interval"), rows, names=2),
            f"A minus B: {self.difference:+.3f}, 95 % interval {span(self.interval, '+.3f')} "
            f"over {self.unit}s",
            self.verdict,
            *([f"The learning curves are in {self.plot}"] if self.plot else []),
        ]


def compare(
    a: Side,
    b: Side,
    opponent: AgentLike = "cpu",
    games: int = 1000,
    seed: int = 0,
    opening: int | None = None,
    rules: str | Rules | None = None,
    plot: str | os.PathLike[str] | None = None,
    on_progress: Callable[[float], None] = lambda _share: None,
) -> Comparison:
    """Tell which of two sides scores higher against `opponent`, and whether that is chance.

    Args:
        a, b: Each an agent, or several runs of one setting: a list, or a pattern like "runs/cnn-*".
        games, seed, opening, rules: As for `evaluate`, for each agent.
        plot: A PNG file for the learning curves of sides that are runs' folders.
        on_progress: Is called with the share that is done.

    >>> from uttt_agents import compare
    >>> compare("line-builder", "cpu", opponent="random", games=200).verdict
    'A is better: line-builder outscores cpu'
    """
    warnings = list[str]()
    sources = [_expand(side, warnings) for side in (a, b)]
    _check_each_run_counts_once(*sources)
    sides, rival = [[Unloaded(each) for each in side] for side in sources], make_agent(opponent)
    agents = [*sides[0], *sides[1]]
    check_one_game(agents)
    rules, opening = rules_for([*agents, rival], rules), opening_for([*agents, rival], opening)
    total, done = len(game_numbers(games)) * len(agents), itertools.count(1)

    def play(agent: Unloaded) -> _Result:
        match = Match.between(agent.load(), rival, rules, opening, seed)
        played = play_match(match, game_numbers(games), lambda _: on_progress(next(done) / total))
        warnings.extend(conventions_of([match.agent], [(match, played)]))
        return _Result(Evaluation.of(match, played), *by_opening(match, played))

    first, second = ([play(agent) for agent in side] for side in sides)
    scores = [[result.evaluation.score for result in side] for side in (first, second)]
    score_a, score_b = (float(np.mean(side)) for side in scores)
    # Runs that happen to agree do not make their games any more certain.
    difference, margin = score_a - score_b, max(_margin(first, second), runs_margin(*scores))
    interval = max(difference - margin, -1), min(difference + margin, 1)
    name_a, name_b = _name(a, sides[0]), _name(b, sides[1])
    warnings += convention_warnings(rival, rules)
    if min(score_a, score_b) > ALMOST_ALWAYS:
        advice = advice_after_beating([rival.name], str(rules))
        warnings.append(f"both beat {rival.name} almost always; {advice}")
    matches = {"A": [each.evaluation for each in first], "B": [each.evaluation for each in second]}
    result = Comparison(
        a=name_a,
        b=name_b,
        opponent=rival.name,
        rules=str(rules),
        scores=(score_a, score_b),
        difference=difference,
        interval=interval,
        unit="run" if len(agents) > 2 else "opening",
        verdict=_verdict((name_a, name_b), interval),
        matches=matches,
        plot=None,
        warnings=warnings + merged_warnings(matches["A"] + matches["B"]),
    )
    if plot is not None:
        with optional_output():
            return with_curves(result, plot)
    return result


def with_curves(result: Comparison, path: str | os.PathLike[str]) -> Comparison:
    """Plot the learning curves. Raises `FileError` unless the agents are runs."""
    from uttt_agents.evaluation.ratings.compare_curves import plot_runs

    sides = {
        f"{side}: {name}": [match.agent for match in result.matches[side]]
        for side, name in (("A", result.a), ("B", result.b))
    }
    title = f"{result.rules} rules; mean over runs, with 95 % intervals"
    plot_runs(files.user_path(path), sides, title)
    return replace(result, plot=os.fspath(path))


class _Result(NamedTuple):
    evaluation: Evaluation
    opening_scores: list[float]
    opening_games: list[Hashable]


def _margin(first: list[_Result], second: list[_Result]) -> float:
    own, other = (np.mean([r.opening_scores for r in side], axis=0) for side in (first, second))
    distinct = len(set(zip(*(result.opening_games for result in first + second), strict=True)))
    return paired_margin(own - other, distinct)


def _expand(side: Side, warnings: list[str]) -> list[AgentLike]:
    if not (agents := with_patterns_expanded(side, warnings)):
        raise OptionError("a side of a comparison needs at least one agent")
    if is_pattern(side) and len(agents) == 1:
        warnings.append(f"{side} matches one run, so the luck of its seed is not in the interval")
    return agents


def _check_each_run_counts_once(first: list[AgentLike], second: list[AgentLike]) -> None:
    """The interval over runs takes them for independent. One agent may still meet itself."""
    seen = dict[Hashable, str]()
    for side, source in [*(("A", each) for each in first), *(("B", each) for each in second)]:
        name = AgentName.of(source)
        paths = tuple(path.resolve() for path in (name.path, name.weights) if path)
        run = (without_trust(name.wrappers), paths, name.setting, name.key) if paths else id(source)
        if run in seen and not name.family and len(first) + len(second) > 2:
            place = f"twice in {side}" if seen[run] == side else "on both sides"
            raise OptionError(
                f"{name} is {place}; narrow the patterns, so that each run counts once"
            )
        seen[run] = side


def _name(side: Side, agents: list[Unloaded]) -> str:
    if isinstance(side, str | os.PathLike):
        return os.fspath(side)
    return agents[0].name + (f" and {len(agents) - 1} more" if len(agents) > 1 else "")


def _verdict(names: tuple[str, str], interval: tuple[float, float]) -> str:
    if interval[0] <= 0 <= interval[1]:
        return "too close to tell"
    winner, loser = names if interval[0] > 0 else names[::-1]
    return f"{'A' if interval[0] > 0 else 'B'} is better: {winner} outscores {loser}"
