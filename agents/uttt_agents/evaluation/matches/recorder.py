"""Saving a match's games for `uttt replay` and `uttt analyze`."""

import contextlib
import itertools
import os
import re
from collections.abc import Callable, Iterator

from uttt_agents.evaluation.matches.match import Match, PlayedGame
from uttt_agents.storage.run_folder import RunFolder
from uttt_env.record import Record
from uttt_env.rules import other

_NAME = r"game-([0-9]+)\.json"


@contextlib.contextmanager
def recording(
    path: str | os.PathLike[str] | None, match: Match, only_losses: bool = False
) -> Iterator[Callable[[PlayedGame], None]]:
    """Yields a function that saves a game as game-0001.json and so on, after those in `path`.

    All games keep their order in the match. Losses alone are numbered as they end.
    """
    if path is None:
        yield lambda _game: None
        return
    folder = RunFolder(path, [f"./{_NAME}"])
    with folder.locked():
        found = (re.fullmatch(_NAME, name) for name in os.listdir(folder.path))
        first = 1 + max((int(name[1]) for name in found if name), default=0)
        losses = itertools.count()

        def save(game: PlayedGame) -> None:
            if not (only_losses and game.points):
                number = first + (next(losses) if only_losses else game.number)
                _record(match, game).save(folder / f"game-{number:04}.json")

        yield save


def _record(match: Match, played: PlayedGame) -> Record:
    record, sides = (
        Record(played.replayed(match.rules), seed=match.seed),
        (played.seat, other(played.seat)),
    )
    record.players.update(zip(sides, (match.agent.name, match.opponent.name), strict=True))
    record.clocks.update(zip(sides, played.seconds, strict=True))
    record.score[played.result] = 1
    return record
