from pathlib import Path

import pytest

from support import random_game
from uttt_agents.terminal.sitting import Sitting
from uttt_env import FileError, Game, OptionError, Record

SAVE = Path("game.json")


def reply(sitting):
    sitting.accept(sitting.agent_turn(sitting.game))


def test_each_clock_runs_on_its_own_turns():
    time = [0]
    sitting = Sitting(Record(Game()), {}, now=lambda: time[0])
    time[0] = 5
    sitting.play(40)
    time[0] = 7
    assert (sitting.seconds("X"), sitting.seconds("O")) == (5, 2)
    sitting.restart()
    assert (sitting.seconds("X"), sitting.seconds("O")) == (0, 0)


def test_undo_takes_back_the_reply_too():
    sitting = Sitting.begin("cpu", seat="O")
    reply(sitting)
    with pytest.raises(OptionError, match="no move to undo"):
        sitting.undo()
    sitting.play(10)
    reply(sitting)
    assert sitting.game.moves == [0, 10, 30]
    sitting.undo()
    assert (sitting.game.moves, sitting.agent_to_move) == ([0], False)


def test_the_score_counts_a_game_once():
    game, sitting = random_game(0), Sitting.begin("human", save_path=SAVE)
    for move in game.moves:
        sitting.play(move)
    sitting.undo()
    assert sum(sitting.record.score.values()) == 0
    sitting.play(game.moves[-1])
    resumed = Sitting.resume(SAVE)
    resumed.restart()
    assert Record.load(SAVE).score == {"X": 0, "O": 0, "draw": 0} | {game.result: 1}


def test_under_super_the_seed_draws_the_starter():
    starters = [Sitting.begin("cpu", "super", seed=seed).game.first for seed in [*range(12)] * 2]
    assert set(starters) == {"X", "O"}
    assert starters[:12] == starters[12:]


def test_a_resumed_agent_plays_on_as_it_would_have():
    sitting = Sitting.begin("mcts:10", seat="O", save_path=SAVE)
    reply(sitting)
    sitting.play(sitting.game.legal_moves()[0])
    resumed = Sitting.resume(SAVE)
    reply(sitting)
    reply(resumed)
    assert resumed.game.moves == sitting.game.moves


@pytest.mark.parametrize("name", ["exec:touch ran", "model.zip", "mcts.npz", "plugin"])
def test_a_save_never_chooses_a_command_or_a_model(name):
    Record(Game().after([40]), {"X": "human", "O": name}).save(SAVE)
    with pytest.raises(FileError, match="name it again with --opponent"):
        Sitting.resume(SAVE)
    assert Sitting.resume(SAVE, "cpu").record.players["O"] == "cpu"
    assert not Path("ran").exists()


def test_play_goes_on_when_saving_fails():
    Path("blocked").touch()
    sitting = Sitting.begin("human", save_path=Path("blocked/game.json"))
    sitting.play(40)
    assert "cannot write" in sitting.save_problem
    with pytest.raises(FileError, match="already exists"):
        sitting.save(Path("blocked"))
    assert (Record.load(sitting.save(SAVE)).game.moves, sitting.save_problem) == ([40], None)
