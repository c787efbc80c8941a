"""Saving a match's games for `uttt replay` and `uttt analyze`."""

import re
from pathlib import Path

from uttt_agents.evaluation.match import Match, PlayedGame
from uttt_env.record import Record
from uttt_env.rules import other


class Recorder:
    """Writes game-0001.json and so on, numbering on from the games already in the folder."""

    def __init__(self, folder: Path, match: Match) -> None:
        self._folder, self._match = folder, match
        found = (re.fullmatch("game-([0-9]+)", path.stem) for path in folder.glob("game-*.json"))
        self._last = max((int(name[1]) for name in found if name), default=0)
        self.saved = 0

    def save(self, played: PlayedGame) -> None:
        match, sides = self._match, (played.seat, other(played.seat))
        record = Record(played.replayed(match.rules), seed=match.seed)
        record.players.update(zip(sides, (match.agent.name, match.opponent.name), strict=True))
        record.clocks.update(zip(sides, played.seconds, strict=True))
        record.score[played.result] = 1
        record.save(self._folder / f"game-{self._last + self.saved + 1:04}.json")
        self.saved += 1
