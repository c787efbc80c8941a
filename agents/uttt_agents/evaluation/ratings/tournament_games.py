"""The files in which a tournament keeps its games."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from uttt_agents.evaluation.matches.match import Match, PlayedGame
from uttt_env.errors import FileError
from uttt_env.support import checks, files

FORMAT, VERSION = "uttt-tournament-games", 2


def save_games(games: list[PlayedGame], path: Path) -> None:
    listed = [asdict(game) | {"moves": list(game.moves)} for game in games]
    files.write_json(path, {"format": FORMAT, "version": VERSION, "games": listed})


def load_games(path: Path, match: Match, numbers: range) -> list[PlayedGame]:
    """The games of those numbers, each checked by playing it through."""
    with files.reading(path):
        document = files.parse_document(files.read_text(path), FORMAT, VERSION)
        try:
            listed = files.field(document, "games", list)
            games = [_from_json(fields, document["version"]) for fields in listed]
            whole = [(g.number, g.seat, g.result) for g in games] == [
                (number, match.seat_in(number), game.replayed(match.rules).result)
                for number, game in zip(numbers, games, strict=True)
            ]
        except (TypeError, KeyError, ValueError, OverflowError):
            whole = False
        if not whole:
            raise FileError("its games are damaged; delete it to have them played again")
    return games


def _from_json(fields: dict[str, Any], version: int) -> PlayedGame:
    own_time, their_time = (checks.number("seconds", s, 0, 1e9) for s in fields["seconds"])
    own_turns, their_turns = (checks.integer("turns", turns, 0, 81) for turns in fields["turns"])
    if version == 1:  # version 1 stored only the reason
        illegal_move = str(fields["forfeit"]).startswith("illegal move")
        fields = fields | {"illegal_move": illegal_move, "traceback": None}
    restored: dict[str, Any] = {
        "moves": bytes(list(fields["moves"])),
        "seconds": (own_time, their_time),
        "turns": (own_turns, their_turns),
        "illegal_move": files.field(fields, "illegal_move", bool),
    }
    for key in "forfeit", "traceback":
        restored[key] = None if fields[key] is None else str(fields[key])
    return PlayedGame(**fields | restored)
