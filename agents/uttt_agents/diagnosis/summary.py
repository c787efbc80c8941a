"""Where a folder of recorded games was thrown away."""

import functools
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, TypedDict, cast

from uttt_agents.diagnosis.analysis import Mistake
from uttt_agents.diagnosis.analyst import Analyst
from uttt_agents.diagnosis.themes import THEMES
from uttt_agents.reporting.reports import Block, Report, Table
from uttt_env.errors import FileError
from uttt_env.record import Record
from uttt_env.rules import PLAYERS, Player, other
from uttt_env.support import checks, files

DEFAULT_SECONDS = 0.3
PHASES = {f"moves {n + 1}-{n + 10}": range(n + 1, n + 11) for n in range(0, 60, 10)}
PHASES["moves 61-81"] = range(61, 82)
_WORTH_A_LOOK = 5
_TOTALS: dict[Literal["lost", "forfeited", "faded", "threw_away", "proven"], str] = {
    "lost": "lost",
    "forfeited": "by forfeit",
    "faded": "with no single mistake found",
    "threw_away": "lost or drawn at a turning point",
    "proven": "at a proven one",
}


class PlayerCounts(TypedDict):
    """How one player's games went wrong."""

    lost: int
    forfeited: int  # of those lost
    faded: int  # lost with no single mistake found
    threw_away: int  # lost or drawn at a turning point
    proven: int  # of those thrown away, as are the next two
    by_phase: dict[str, int]
    by_theme: dict[str, int]


class TurningPoint(TypedDict):
    """A saved game, the name of the player who threw it away, and the fields of that `Mistake`."""

    file: str
    name: str
    number: int
    player: Player
    move: int
    better: int
    before: float
    after: float
    proven: bool
    themes: Sequence[str]
    cost: str


@dataclass(frozen=True)
class Summary(Report):
    """Each game's turning point: the last mistake of its loser, or in a draw the last missed win.

    Attributes:
        folder, games, rules: What was read.
        by_player: For each name, how its games went wrong.
        turning_points: The most instructive first.
        skipped: For each damaged file, the cause.
    """

    folder: str
    games: int
    rules: list[str]
    by_player: dict[str, PlayerCounts]
    turning_points: list[TurningPoint]
    skipped: list[str]

    @property
    def warnings(self) -> list[str]:
        """A line for each file that was skipped."""
        return [f"skipped {reason}" for reason in self.skipped]

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [
            f"{self.games} games in {self.folder}, {' and '.join(self.rules)} rules"
        ]
        losers = {
            name: own for name, own in self.by_player.items() if own["lost"] + own["threw_away"]
        }
        blocks.append(_table_of_counts(losers) if losers else "None was thrown away.")
        if best := self.turning_points[:_WORTH_A_LOOK]:
            rows = [(each["file"], each["number"], each["player"], each["cost"]) for each in best]
            blocks += ["", Table(("look at", "move", "by", ""), rows, names=4)]
        return blocks


def _table_of_counts(players: dict[str, PlayerCounts]) -> Table:
    accounts = list(players.values())
    rows = [[label, *(own[key] for own in accounts)] for key, label in _TOTALS.items()]
    for groups in [own["by_phase"] for own in accounts], [own["by_theme"] for own in accounts]:
        counts = [[label, *(group[label] for group in groups)] for label in groups[0]]
        rows += [[""], *(row for row in counts if any(row[1:]))]
    return Table(["games", *players], rows)


def summarize(
    folder: str | os.PathLike[str],
    seconds: float = DEFAULT_SECONDS,
    on_progress: Callable[[float], None] = lambda _share: None,
) -> Summary:
    """Find where each of a folder's saved games was thrown away.

    Args:
        folder: As `evaluate(record=...)` writes it.
        seconds: The time to spend on each game.
        on_progress: Is called with the share that is done.
    """
    checks.number("seconds", seconds, 0, 1e6)
    records, skipped = _load_all(files.user_path(folder))
    analyst_for, points = functools.cache(Analyst), list[TurningPoint]()
    for done, (path, record) in enumerate(records.items()):
        on_progress(done / len(records))
        if record.game.result and record.game.forfeit_reason is None:
            mistakes = analyst_for(record.game.rules).review(record.game, seconds)[1]
            if mistake := _turning_point(record, mistakes):
                named = {"file": str(path), "name": record.players[mistake.player]}
                points.append(cast(TurningPoint, named | asdict(mistake) | {"cost": mistake.cost}))
    points.sort(
        key=lambda point: (not point["proven"], point["after"] - point["before"], -point["number"])
    )
    names = dict.fromkeys(name for record in records.values() for name in record.players.values())
    by_player = {name: _account(name, records, points) for name in names}
    rules = sorted({str(record.game.rules) for record in records.values()})
    return Summary(os.fspath(folder), len(records), rules, by_player, points, skipped)


def _load_all(folder: Path) -> tuple[dict[Path, Record], list[str]]:
    with files.reading(folder):
        paths = sorted(path for path in folder.iterdir() if path.suffix.lower() == ".json")
    records, skipped = {}, []
    for path in paths:
        try:
            records[path] = Record.load(path)
        except FileError as error:
            skipped.append(str(error))
    if not records:
        first = f" ({skipped[0]})" if skipped else ""
        raise FileError(f"{folder}: it holds no saved game; `uttt eval --record` makes some{first}")
    return records, skipped


def _turning_point(record: Record, mistakes: list[Mistake]) -> Mistake | None:
    result = record.game.result
    if result == "draw":
        costly = [mistake for mistake in mistakes if mistake.before > 0.5 > abs(mistake.after)]
    else:
        costly = [mistake for mistake in mistakes if mistake.player != result and mistake.after < 0]
    return costly[-1] if costly else None


def _account(name: str, records: dict[Path, Record], points: list[TurningPoint]) -> PlayerCounts:
    lost = {
        str(path): record.game
        for path, record in records.items()
        if record.game.result in PLAYERS and record.players[other(record.game.result)] == name
    }
    own = [point for point in points if point["name"] == name]
    themes = Counter(theme for point in own for theme in point["themes"])
    forfeited = {file for file, game in lost.items() if game.forfeit_reason is not None}
    return {
        "lost": len(lost),
        "forfeited": len(forfeited),
        "faded": len(lost.keys() - forfeited - {point["file"] for point in own}),
        "threw_away": len(own),
        "proven": sum(point["proven"] for point in own),
        "by_phase": {
            label: sum(p["number"] in moves for p in own) for label, moves in PHASES.items()
        },
        "by_theme": {theme: themes[theme] for theme in THEMES},
    }
