"""A round robin on paired openings, kept on disk as it goes."""

import copy
import hashlib
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from uttt_agents.evaluation.checks.warnings import conventions_of
from uttt_agents.evaluation.matches.entrants import with_patterns_expanded
from uttt_agents.evaluation.matches.match import (
    Match,
    PlayedGame,
    game_numbers,
    opening_for,
    rules_for,
)
from uttt_agents.evaluation.matches.results import (
    Evaluation,
    first_tracebacks,
    merged_warnings,
    sample_of,
)
from uttt_agents.evaluation.ratings.ladder import contradiction_warning
from uttt_agents.evaluation.ratings.tournament_games import load_games, save_games
from uttt_agents.evaluation.statistics import Rating, fit_elo, misfit
from uttt_agents.execution.pools import Pool, as_finished, open_pool
from uttt_agents.reporting.reports import Block, Report, Table
from uttt_agents.storage.run_folder import RunFolder, check_unchanged
from uttt_env.errors import OptionError
from uttt_env.players.agent import Agent
from uttt_env.players.make_agent import AgentLike, make_agent
from uttt_env.players.names import AgentName, told_apart, without_trust
from uttt_env.players.wrapper import Wrapper
from uttt_env.rules import Rules
from uttt_env.support import files
from uttt_env.support.files import optional_output, outwaiting_readers
from uttt_env.support.threads import thread_limit

FORMAT, VERSION = "uttt-tournament", 1
SETTINGS, GAMES, RESULTS, PICTURE = "tournament.json", "games", "results.json", "ratings.png"
_CONTENTS = SETTINGS, RESULTS, PICTURE, rf"{GAMES}/[0-9]+-[0-9]+-[0-9]{{7}}\.json"
ANCHOR = "random"
_GAMES_IN_A_UNIT, _GAMES_IN_A_SLOW_UNIT = 20, 2

Entrants = Sequence[AgentLike] | Mapping[str, AgentLike]


@dataclass(frozen=True)
class Standings(Report):
    """The result of a tournament.

    Attributes:
        anchor: The player whose Elo is 0.
        ratings: By name, the best first.
        matches: One for each pair.
        warnings: Why the ratings may mislead.
    """

    anchor: str
    ratings: dict[str, Rating]
    matches: list[Evaluation]
    warnings: Sequence[str] = ()

    @property
    def rules(self) -> str:
        """The name of the rules that were played."""
        return self.matches[0].rules

    def cross_table(self) -> dict[str, dict[str, float]]:
        """Each player's score against each other one."""
        table: dict[str, dict[str, float]] = {name: {} for name in self.ratings}
        for match in self.matches:
            table[match.agent][match.opponent] = match.score
            table[match.opponent][match.agent] = (match.losses + match.draws / 2) / match.games
        return table

    def to_json(self) -> dict[str, Any]:
        return {
            "anchor": self.anchor,
            "rules": self.rules,
            "ratings": {name: rating._asdict() for name, rating in self.ratings.items()},
            "table": self.cross_table(),
            "matches": [match.to_json() for match in self.matches],
            "warnings": list(self.warnings),
        }

    def _blocks(self) -> list[Block]:
        names, table = list(self.ratings), self.cross_table()
        rows = [
            [place, name, self.ratings[name]]
            + ["-" if rival == name else f"{table[name][rival]:.2f}" for rival in names]
            for place, name in enumerate(names, 1)
        ]
        return [
            Table(["", "agent", "Elo", *(str(n + 1) for n in range(len(names)))], rows, names=2),
            f"{self.rules} rules. Elo above {self.anchor}, with 95 % intervals; "
            "scores are the row's.",
            *first_tracebacks(self.matches),
        ]


def tournament(
    agents: Entrants,
    games: int = 200,
    seed: int = 0,
    opening: int | None = None,
    rules: str | Rules | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    threads: int | None = None,
    ray: str | None = None,
    on_progress: Callable[[float], None] = lambda _share: None,
) -> Standings:
    """Play a round robin on the same openings, and rate every agent.

    Args:
        agents: A list, which may hold patterns such as "runs/a-*", or a dict from the names that
            the table should show.
        games, seed, opening, rules: As for `evaluate`, for each pair.
        out: A folder for the games and the results. `resume` goes on with the tournament in it,
            and `overwrite` replaces that.
        ray: The address of a Ray cluster to play on, in place of `threads` local threads.
        on_progress: Is called with the share that is done.

    >>> from uttt_agents import tournament
    >>> list(tournament(["random", "line-builder", "mcts:100"], games=20).ratings)
    ['mcts:100', 'line-builder', 'random']
    """
    if resume and out is None:
        raise OptionError("--resume needs the --out DIR of the tournament")
    event = _Event(agents, games, rules, opening, seed)
    with open_pool(ray, threads) as pool:
        if out is None:
            return event.play(None, pool, on_progress)
        folder = RunFolder(out, _CONTENTS)
        with folder.locked():
            resume = resume and folder.can_resume()
            if resume:
                event.check_is_the_one_in(folder)
            with folder.continuing() if resume else folder.starting(event.describe_in, overwrite):
                standings = event.play(folder, pool, on_progress)
                with outwaiting_readers():
                    files.write_json(folder / RESULTS, standings.to_json())
                _plot(standings, folder)
    return standings


class _Unit(NamedTuple):
    """Some games of one pairing: what a worker plays, and what one file holds."""

    pairing: tuple[int, int]
    numbers: range

    def path(self, folder: RunFolder) -> Path:
        name = f"{self.pairing[0]}-{self.pairing[1]}-{self.numbers.start:07}.json"
        return folder.workplace / GAMES / name


class _Event:
    def __init__(
        self,
        entrants: Entrants,
        games: int,
        rules: str | Rules | None,
        opening: int | None,
        seed: int,
    ) -> None:
        self._warnings = list[str]()
        agents, sources = _make_agents(entrants, self._warnings)
        self._agents, self._names = agents, [agent.name for agent in agents]
        if len(agents) < 2 or len(set(self._names)) < len(agents):
            raise OptionError("a tournament needs two or more agents, each named once")
        rules, opening = rules_for(agents, rules), opening_for(agents, opening)
        for agent in agents:
            agent.prepare(rules)
        self._matches = {
            (a, b): Match.between(agents[a], agents[b], rules, opening, seed)
            for a, b in itertools.combinations(range(len(agents)), 2)
        }
        self._numbers = game_numbers(games)
        self._settings: dict[str, Any] = {
            "agents": self._names,
            "games": games,
            "rules": rules.to_json(),
            "opening": opening,
            "seed": seed,
            # A model that was trained on meanwhile is another player.
            "models": [_digest(source) for source in sources],
        }

    def describe_in(self, path: Path) -> None:
        files.write_json(path / SETTINGS, {"format": FORMAT, "version": VERSION, **self._settings})

    def check_is_the_one_in(self, folder: RunFolder) -> None:
        with files.reading(folder / SETTINGS):
            stored = files.parse_document(files.read_text(folder / SETTINGS), FORMAT, VERSION)
            # A model is the same player with `trusted:` as without.
            began, asked = (
                each
                | {"agents": [without_trust(str(n)) for n in files.field(each, "agents", list)]}
                for each in (stored, self._settings)
            )
            check_unchanged(began, asked)

    def play(
        self, folder: RunFolder | None, pool: Pool, on_progress: Callable[[float], None]
    ) -> Standings:
        """Play the games that `folder` does not hold yet."""
        units = self._units()
        done = {
            unit: load_games(unit.path(folder), self._matches[unit.pairing], unit.numbers)
            for unit in units
            if folder and unit.path(folder).exists()
        }
        running = {
            pool.submit(play_unit, self._matches[unit.pairing], unit.numbers): unit
            for unit in units
            if unit not in done
        }
        untried = set(range(len(self._names)))
        for future in as_finished(running):
            unit = running[future]
            done[unit] = future.result()
            if folder:
                save_games(done[unit], unit.path(folder))
                untried.difference_update(unit.pairing)
                if not untried:  # every agent has shown that it can play
                    folder.commit()
            on_progress(len(done) / len(units))
        games: dict[tuple[int, int], list[PlayedGame]] = {pairing: [] for pairing in self._matches}
        for unit in units:
            games[unit.pairing] += done[unit]
        return self._standings(games)

    def _units(self) -> list[_Unit]:
        units = []
        for pairing, match in self._matches.items():
            size = _GAMES_IN_A_SLOW_UNIT if match.one_game_at_a_time else _GAMES_IN_A_UNIT
            units += [_Unit(pairing, self._numbers[at : at + size]) for at in self._numbers[::size]]
        return sorted(units, key=lambda unit: unit.numbers.start)

    def _standings(self, games: dict[tuple[int, int], list[PlayedGame]]) -> Standings:
        played = [(self._matches[pairing], games[pairing]) for pairing in games]
        results = [(m.agent.name, m.opponent.name, sample_of(m, each)) for m, each in played]
        anchor = ANCHOR if ANCHOR in self._names else self._names[0]
        ratings = fit_elo(results, {anchor: 0})
        evaluations = [Evaluation.of(match, each) for match, each in played]
        warnings = self._warnings + conventions_of(self._agents, played)
        warnings += merged_warnings(evaluations)
        warnings += contradiction_warning(misfit(results, ratings))
        return Standings(anchor, ratings, evaluations, warnings)


def play_unit(match: Match, numbers: range) -> list[PlayedGame]:
    return list(copy.deepcopy(match).play(numbers))  # a user's agent may not be safe to share


def _make_agents(entrants: Entrants, warnings: list[str]) -> tuple[list[Agent], list[AgentLike]]:
    if isinstance(entrants, Mapping):
        sources = list(entrants.values())
    else:
        sources = with_patterns_expanded(entrants, warnings)
    # Wrapped, so that the caller's own agents keep their names.
    with thread_limit(1):  # each plays on a worker's thread
        agents = [Wrapper(make_agent(source)) for source in sources]
    own_names = told_apart(sources, [agent.inner.name for agent in agents])
    names = entrants if isinstance(entrants, Mapping) else own_names
    for agent, name in zip(agents, names, strict=True):
        agent.name = name
    return [*agents], sources


def _digest(source: AgentLike) -> str | None:
    name = AgentName.of(source)
    content = b"".join(path.read_bytes() for path in (name.path, name.weights) if path)
    return hashlib.sha256(content).hexdigest()[:16] if name.path else None


def _plot(standings: Standings, folder: RunFolder) -> None:
    with optional_output():
        from uttt_agents.reporting.plots import plot_ratings

        plot_ratings(folder / PICTURE, standings.ratings, f"{standings.rules} rules")
