"""Saved games: readable JSON, checked move by move when it is loaded."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, get_args

from uttt_env.errors import FileError, UtttError
from uttt_env.game import Game
from uttt_env.rules import PLAYERS, Player, Result, Rules
from uttt_env.support import checks, files

FORMAT, VERSION = "uttt-game", 1
HUMAN = "human"
Value = TypeVar("Value", int, float, str)


@dataclass
class Record:
    """A saved game: its moves, its players, and the running score of their session of play.

    Attributes:
        game: The `Game`, finished or not.
        players: Each side's name. It is only ever text: loading makes no agent of it.
        clocks: Each side's seconds in this game.
        score: The results of the session, this game's included once it is over.
        seed: That of the session's randomness.

    >>> from uttt_env import Game, Record
    >>> Record(Game().after([40, 30])).save("game.json")
    >>> Record.load("game.json").game.moves
    [40, 30]
    """

    game: Game
    players: dict[Player, str] = field(default_factory=lambda: dict.fromkeys(PLAYERS, HUMAN))
    clocks: dict[Player, float] = field(default_factory=lambda: dict.fromkeys(PLAYERS, 0.0))
    score: dict[Result, int] = field(default_factory=lambda: dict.fromkeys(get_args(Result), 0))
    seed: int = 0

    def save(self, path: Path | str) -> None:
        """Write it to `path` as JSON, atomically."""
        game, start = self.game, self.game.at(0).position()
        document = {
            "format": FORMAT,
            "version": VERSION,
            "rules": game.rules.to_json(),
            "first": game.first,
            "start": None if start == Game(game.rules, game.first).position() else start,
            "moves": game.moves,
            "forfeit": game.forfeit_reason,
            "result": game.result,
            "players": self.players,
            "clocks": {player: round(seconds, 3) for player, seconds in self.clocks.items()},
            "score": self.score,
            "seed": checks.integer("seed", self.seed, 0),
        }
        files.write_json(files.user_path(path), document)

    @classmethod
    def load(cls, path: Path | str) -> "Record":
        """Read the file at `path`, and check every move."""
        file = files.user_path(path)
        with files.reading(file):
            return cls.parse(files.read_text(file))

    @classmethod
    def parse(cls, text: str) -> "Record":
        """As `load`, from the `text` of such a file."""
        document = files.parse_document(text, FORMAT, VERSION)
        return cls(
            _replay(document),
            _table(document, "players", PLAYERS, str),
            _table(document, "clocks", PLAYERS, float),
            _table(document, "score", get_args(Result), int),
            checks.integer('"seed"', files.field(document, "seed", int), 0),
        )


def looks_like_record(text: str) -> bool:
    """Whether `text` is meant as a saved game, whole or damaged, and not as another's JSON."""
    uncommented = re.sub(r'(?m)^([^"#\n]*)#.*', r"\1", text)
    has_its_keys = re.search(r'"(clocks|forfeit)"\s*:.*"seed"\s*:', uncommented, re.S)
    return f'"{FORMAT}"' in uncommented or bool(has_its_keys)


def _replay(document: dict[str, Any]) -> Game:
    rules = Rules.from_json(files.field(document, "rules", dict))
    first = checks.choice("first player", files.field(document, "first", str), PLAYERS)
    game = Game(rules, first)
    if document.get("start") is not None:
        game = Game.from_position(files.field(document, "start", str), rules)
        if game.first != first:
            raise FileError(f'"first" is {first}, but {game.first} is to move in "start"')
    for index, move in enumerate(files.field(document, "moves", list)):
        try:
            game.play(move)
        except UtttError as error:
            raise FileError(f'"moves"[{index}]: {error}') from error
    if document.get("forfeit") is not None:
        game.forfeit(files.field(document, "forfeit", str))
    if document.get("result", game.result) != game.result:
        raise FileError(f'"result" differs from what the moves give: {game.result or "unfinished"}')
    return game


def _table(
    document: dict[str, Any], name: str, keys: tuple[Any, ...], kind: type[Value]
) -> dict[Any, Value]:
    entries = files.field(document, name, dict)
    try:
        table = {key: files.field(entries, key, kind) for key in keys}
    except FileError as error:
        raise FileError(f'in "{name}": {error}') from error
    if any(not isinstance(value, str) and not 0 <= value < math.inf for value in table.values()):
        raise FileError(f'"{name}" must hold finite numbers that are not negative')
    return table
