import errno
import json
import os
from pathlib import Path

import numpy as np
import pytest

from support import random_game
from uttt_env import FileError, Game, Record, Rules
from uttt_env.support import files

PATH = Path("game.json")


def saved(**changes):
    Record(Game().after([40, 30])).save(PATH)
    return json.dumps(json.loads(PATH.read_text()) | changes)


def test_a_saved_record_loads_with_every_field():
    rules = Rules("random", "filler", "draw")
    game = Game.from_position(random_game(1, rules, "O", plies=20).position(), rules)
    game.play(game.legal_moves()[0])
    game.forfeit("left")
    players, clocks = {"X": "Zoë", "O": "=1+1"}, {"X": 1.5, "O": 2.0}
    Record(game, players, clocks, {"X": 1, "O": 2, "draw": 3}, seed=9).save(PATH)
    loaded = Record.load(PATH)
    assert (loaded.game.rules, loaded.game.moves) == (rules, game.moves)
    assert (loaded.game.position(), loaded.game.forfeit_reason) == (game.position(), "left")
    assert (loaded.players, loaded.clocks, loaded.seed) == (players, clocks, 9)
    assert loaded.score == {"X": 1, "O": 2, "draw": 3}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_a_record_loads_in_any_editors_encoding(encoding):
    Record(Game().after([40]), {"X": "Zoë", "O": "cpu"}).save(PATH)
    PATH.write_bytes(PATH.read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    loaded = Record.load(PATH)
    assert (loaded.game.moves, loaded.players["X"]) == ([40], "Zoë")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lambda: saved()[:60], "line 1, column .*truncated"),
        (lambda: saved(version=2), "version 2.*upgrade"),
        (lambda: saved(format="other"), "not a uttt-game file"),
        (lambda: saved(moves=[40, 40]), r'"moves"\[1\].*taken'),
        (lambda: saved(moves=[True]), r'"moves"\[0\]'),
        (lambda: saved(start=Game().after([4]).position()), '"first" is X, but O is to move'),
        (lambda: saved() + "\0", "binary file"),
        (lambda: saved(result="X"), '"result" differs'),
        (lambda: saved(clocks={"X": float("nan"), "O": 0}), '"clocks" must hold finite'),
        (lambda: saved(score={"X": 0}), 'in "score": "O" is missing'),
        (lambda: saved() + " " * 1_000_000, "larger than 1 MB"),
        (lambda: '{"a":' * 100_000, "nested too deeply"),
        (lambda: '{"a":' + "9" * 10_000 + "}", "too long"),
    ],
)
def test_a_bad_file_is_named_and_left_alone(text, cause):
    PATH.write_text(content := text())
    with pytest.raises(FileError, match=f"^game.json: .*{cause}"):
        Record.load(PATH)
    assert PATH.read_text() == content


def test_a_full_disk_leaves_the_last_save(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Record(Game().after([40])).save(PATH)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(FileError, match="No space left"):
        Record(Game().after([40, 30])).save(PATH)
    assert Record.load(PATH).game.moves == [40]
    assert os.listdir() == ["game.json"]


def test_what_json_cannot_hold_is_not_saved():
    with pytest.raises(FileError, match="cannot be saved as JSON"):
        files.write_json(PATH, {"seed": object()})
    assert not PATH.exists()


def test_numpy_numbers_are_saved_as_numbers():
    clocks, score = {"X": np.float32(1.5), "O": 0}, {"X": np.int64(1), "O": 0, "draw": 0}
    Record(Game(), clocks=clocks, score=score, seed=np.int64(7)).save(PATH)
    loaded = Record.load(PATH)
    assert (loaded.seed, loaded.clocks["X"], loaded.score["X"]) == (7, 1.5, 1)


@pytest.mark.parametrize("name", ["ソ aй上Њ1", "Zoë"])
def test_a_players_name_stays_as_it_was_written(name):
    Record(Game(), {"X": name, "O": "cpu"}).save("game.json")
    assert Record.load("game.json").players["X"] == name
