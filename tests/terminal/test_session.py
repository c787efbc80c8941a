from pathlib import Path

import pytest

from support import random_game
from uttt_agents.terminal.session import Session
from uttt_env import FileError, Game, OptionError, Record

SAVE = Path("game.json")


def reply(session):
    session.accept(session.agent_turn(session.game))


def test_each_clock_runs_on_its_own_turns(monkeypatch):
    time = [0]
    monkeypatch.setattr("time.monotonic", lambda: time[0])
    session = Session(Record(Game()), {})
    time[0] = 5
    session.play(40)
    time[0] = 7
    assert (session.seconds("X"), session.seconds("O")) == (5, 2)
    session.restart()
    assert (session.seconds("X"), session.seconds("O")) == (0, 0)


def test_undo_takes_back_the_reply_too():
    session = Session.begin("cpu", seat="O")
    reply(session)
    with pytest.raises(OptionError, match="no move to undo"):
        session.undo()
    session.play(10)
    reply(session)
    assert session.game.moves == [0, 10, 30]
    session.undo()
    assert (session.game.moves, session.agent_to_move) == ([0], False)


def test_the_score_counts_a_game_once():
    game, session = random_game(0), Session.begin("human", save_path=SAVE)
    for move in game.moves:
        session.play(move)
    session.undo()
    assert sum(session.record.score.values()) == 0
    session.play(game.moves[-1])
    resumed = Session.resume(SAVE)
    resumed.restart()
    assert Record.load(SAVE).score == {"X": 0, "O": 0, "draw": 0} | {game.result: 1}


def test_under_super_the_seed_draws_the_starter():
    starters = [Session.begin("cpu", "super", seed=seed).game.first for seed in [*range(12)] * 2]
    assert set(starters) == {"X", "O"}
    assert starters[:12] == starters[12:]


def test_a_resumed_agent_plays_on_as_it_would_have():
    session = Session.begin("mcts:10", seat="O", save_path=SAVE)
    reply(session)
    session.play(session.game.legal_moves()[0])
    resumed = Session.resume(SAVE)
    reply(session)
    reply(resumed)
    assert resumed.game.moves == session.game.moves


@pytest.mark.parametrize("name", ["exec:touch ran", "model.zip", "mcts.npz", "plugin"])
def test_a_save_never_chooses_a_command_or_a_model(name):
    Record(Game().after([40]), {"X": "human", "O": name}).save(SAVE)
    with pytest.raises(FileError, match="name it again with --opponent"):
        Session.resume(SAVE)
    assert Session.resume(SAVE, "cpu").record.players["O"] == "cpu"
    assert not Path("ran").exists()


def test_play_goes_on_when_saving_fails():
    Path("blocked").touch()
    session = Session.begin("human", save_path=Path("blocked/game.json"))
    session.play(40)
    assert "cannot write" in session.save_problem
    with pytest.raises(FileError, match="already exists"):
        session.save(Path("blocked"))
    assert (Record.load(session.save(SAVE)).game.moves, session.save_problem) == ([40], None)
