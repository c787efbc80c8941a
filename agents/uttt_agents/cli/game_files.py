"""Opening the games that `uttt replay` and `uttt analyze` are given."""

from pathlib import Path

from uttt_agents.cli.output import note
from uttt_env.errors import FileError
from uttt_env.game import Game
from uttt_env.move_text.notation import read_moves
from uttt_env.move_text.words import NOTATIONS
from uttt_env.record import Record, looks_like_record
from uttt_env.rules import PLAYERS, get_rules
from uttt_env.support import checks, files

_MOST_NOTES = 20


def open_game(path: Path, notation: str, rules: str | None, first: str) -> tuple[Record, list[str]]:
    """A saved game or a text file of moves, and notes on what was skipped, which it also prints."""
    checks.choice("notation", notation, NOTATIONS)
    start = Game("standard" if rules is None else rules, checks.choice("first", first, PLAYERS))
    with files.reading(path):
        text = files.read_text(path)
        if looks_like_record(text):
            record = Record.parse(text)
            if rules is not None and get_rules(rules) != record.game.rules:
                raise FileError(f"it is a game under {record.game.rules} rules, not {rules}")
            return record, []
        game, notes = read_moves(text, start, notation)
    for skipped in notes[:_MOST_NOTES]:
        note(f"note: {skipped}")
    if len(notes) > _MOST_NOTES:
        note(f"note: {len(notes) - _MOST_NOTES} more were skipped")
    record = Record(game, players=dict.fromkeys(PLAYERS, "unknown"))
    if game.result:
        record.score[game.result] = 1
    return record, notes
