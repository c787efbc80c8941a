"""A round robin on paired openings, kept on disk as it goes."""

import copy
import hashlib
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from uttt_agents import runs
from uttt_agents.evaluation.evaluate import Evaluation, game_numbers, sample_of
from uttt_agents.evaluation.match import Match, PlayedGame, opening_for, rules_for
from uttt_agents.evaluation.statistics import Rating, fit_elo
from uttt_agents.workers import Workers
from uttt_env import checks, files
from uttt_env.errors import FileError, OptionError
from uttt_env.opponents import find_file, make_agent
from uttt_env.rules import Rules

FORMAT, GAMES_FORMAT, VERSION = "uttt-tournament", "uttt-tournament-games", 1
SETTINGS, GAMES, RESULTS, PICTURE = "tournament.json", "games", "results.json", "ratings.png"
ANCHOR = "random"
_GAMES_IN_A_UNIT, _GAMES_IN_A_SLOW_UNIT = 20, 2


@dataclass(frozen=True)
class Standings:
    anchor: str  # the player whose Elo is 0
    ratings: dict[str, Rating]  # best first
    matches: list[Evaluation]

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
            "ratings": {name: rating._asdict() for name, rating in self.ratings.items()},
            "table": self.cross_table(),
            "matches": [match.to_json() for match in self.matches],
        }


class _Unit(NamedTuple):
    """Some games of one pairing: what a worker plays, and what one file holds."""

    pairing: tuple[int, int]
    numbers: range

    def path(self, folder: Path) -> Path:
        return folder / GAMES / f"{self.pairing[0]}-{self.pairing[1]}-{self.numbers.start:07}.json"


class Tournament:
    """Every pair of `names` plays `games` games, on the same openings."""

    def __init__(
        self,
        names: Sequence[str],
        games: int = 200,
        rules: str | Rules | None = None,
        opening: int | None = None,
        seed: int = 0,
    ) -> None:
        if len(names) < 2 or len(set(names)) < len(names):
            raise OptionError("a tournament needs two or more agents, each named once")
        agents = [make_agent(name) for name in names]
        rules, opening = rules_for(agents, rules), opening_for(agents, opening)
        for agent in agents:
            agent.prepare(rules)
        self.names = list(names)
        self._matches = {
            (a, b): Match.between(agents[a], agents[b], rules, opening, seed)
            for a, b in itertools.combinations(range(len(agents)), 2)
        }
        self._numbers = game_numbers(games)
        self.total_games = games * len(self._matches)
        self.settings = {
            "agents": self.names,
            "games": games,
            "rules": rules.to_json(),
            "opening": opening,
            "seed": seed,
            # A model that was trained on meanwhile is another player.
            "models": [_digest(name) for name in names],
        }

    def claim(self, folder: Path, resume: bool = False, overwrite: bool = False) -> None:
        """Begin this tournament in `folder`, or check that it is the one begun there."""
        path = folder / SETTINGS
        if resume:
            with files.reading(path):
                stored = files.parse_document(files.read_text(path), FORMAT, VERSION)
                runs.check_unchanged(stored, self.settings)
        else:
            runs.claim_folder(folder, [SETTINGS, GAMES, RESULTS, PICTURE], overwrite)
            files.write_json(path, {"format": FORMAT, "version": VERSION, **self.settings})

    def play(
        self, folder: Path, workers: Workers, show_done: Callable[[int], None] = lambda _done: None
    ) -> Standings:
        """Play the games that the claimed `folder` does not hold yet."""
        units = self._units()
        done = {unit: self._load(unit, folder) for unit in units if unit.path(folder).exists()}
        running = {
            workers.submit(play_unit, self._matches[unit.pairing], unit.numbers): unit
            for unit in units
            if unit not in done
        }
        finished = sum(map(len, done.values()))
        show_done(finished)
        for future in as_completed(running):
            unit = running[future]
            done[unit] = future.result()
            _save(done[unit], unit.path(folder))
            finished += len(unit.numbers)
            show_done(finished)
        games: dict[tuple[int, int], list[PlayedGame]] = {pairing: [] for pairing in self._matches}
        for unit in units:
            games[unit.pairing] += done[unit]
        standings = self._standings(games)
        files.write_json(folder / RESULTS, standings.to_json())
        return standings

    def _units(self) -> list[_Unit]:
        units = []
        for pairing, match in self._matches.items():
            size = _GAMES_IN_A_SLOW_UNIT if match.one_game_at_a_time else _GAMES_IN_A_UNIT
            units += [_Unit(pairing, self._numbers[at : at + size]) for at in self._numbers[::size]]
        return units

    def _load(self, unit: _Unit, folder: Path) -> list[PlayedGame]:
        path, match = unit.path(folder), self._matches[unit.pairing]
        with files.reading(path):
            document = files.parse_document(files.read_text(path), GAMES_FORMAT, VERSION)
            try:
                games = [_from_json(fields) for fields in files.field(document, "games", list)]
                whole = [(g.number, g.seat, g.result) for g in games] == [
                    (number, match.seat_in(number), game.replayed(match.rules).result)
                    for number, game in zip(unit.numbers, games, strict=True)
                ]
            except (TypeError, KeyError, ValueError, OverflowError):
                whole = False
            if not whole:
                raise FileError("its games are damaged; delete it to have them played again")
        return games

    def _standings(self, games: dict[tuple[int, int], list[PlayedGame]]) -> Standings:
        played = [(self._matches[pairing], games[pairing]) for pairing in games]
        results = [(m.agent.name, m.opponent.name, sample_of(m, each)) for m, each in played]
        anchor = ANCHOR if ANCHOR in self.names else self.names[0]
        evaluations = [Evaluation.of(match, each) for match, each in played]
        return Standings(anchor, fit_elo(results, {anchor: 0}), evaluations)


def play_unit(match: Match, numbers: range) -> list[PlayedGame]:
    match = copy.deepcopy(match)  # agents are not shared between threads
    for agent in match.agent, match.opponent:
        if hasattr(agent, "threads"):
            agent.threads = 1  # the other cores have units of their own
    return list(match.play(numbers))


def _digest(name: str) -> str | None:
    found = find_file(name)
    return hashlib.sha256(found[0].read_bytes()).hexdigest()[:16] if found else None


def _save(games: list[PlayedGame], path: Path) -> None:
    listed = [asdict(game) | {"moves": list(game.moves)} for game in games]
    files.write_json(path, {"format": GAMES_FORMAT, "version": VERSION, "games": listed})


def _from_json(fields: dict[str, Any]) -> PlayedGame:
    own_time, their_time = (checks.number("seconds", s, 0, 1e9) for s in fields["seconds"])
    own_turns, their_turns = (checks.integer("turns", turns, 0, 81) for turns in fields["turns"])
    restored: dict[str, Any] = {
        "moves": bytes(list(fields["moves"])),
        "forfeit": None if fields["forfeit"] is None else str(fields["forfeit"]),
        "seconds": (own_time, their_time),
        "turns": (own_turns, their_turns),
    }
    return PlayedGame(**fields | restored)
