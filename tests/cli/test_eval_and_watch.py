import os
import sys
from pathlib import Path

import pytest

from uttt_agents import evaluate
from uttt_env import Record


def test_eval_prints_what_evaluate_returns(uttt):
    arguments = "eval", "line-builder", "--opponent", "random", "--games", 50, "--seed", 2
    report, expected = uttt(*arguments, "--json").json, evaluate("line-builder", "random", 50, 2)
    for key in "wins", "draws", "losses", "score", "distinct_games", "illegal_moves", "by_seat":
        assert report[key] == getattr(expected, key)
    assert (report["interval"], report["opening"]) == (list(expected.interval), 4)
    assert f"score {expected.score:.3f}, 95 % interval" in uttt(*arguments).out


def test_a_fixed_seat_and_a_warning_beside_json(uttt):
    outcome = uttt("eval", "cpu", "--seat", "O", "--games", 7, "--opening", 0, "--json")
    assert list(outcome.json["by_seat"]) == ["O"]
    assert "only 1 of 7 games were distinct" in outcome.err
    assert (
        "warning: only 1 of 8"
        in uttt("eval", "cpu", "--seat", "O", "--games", 8, "--opening", 0).out
    )


def test_recording_keeps_only_losses_and_overwrites_nothing(uttt):
    arguments = "eval", "random", "--games", 20, "--record", "lost", "--only-losses", "--json"
    losses = uttt(*arguments).json["losses"] + uttt(*arguments, "--seed", 1).json["losses"]
    records = [Record.load(path) for path in Path("lost").iterdir()]
    assert len(records) == losses > 0
    assert {record.players[record.game.result] for record in records} == {"cpu"}


def test_watch_prints_plain_frames_into_a_pipe(uttt):
    shown = uttt("watch", "mcts:200", "--games", 2, "--delay", 3600, "--record", "games").out
    first, second = (Record.load(f"games/game-000{n}.json").game for n in (1, 2))
    assert "\x1b" not in shown
    assert shown.count("Last move") == sum(len(game.moves) - 3 for game in (first, second))
    assert "Game 2   X: cpu   O: mcts:200\nX wins: 1   O wins: 1   Draws: 0\nO wins the" in shown
    assert shown.endswith(f"{second}\n\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("eval cpv", "unknown agent 'cpv'; choose from cpu"),
        ("eval gone.zip", "gone.zip: cannot read"),
        ("eval cpu --rules chess", "standard, super, codingame"),
        ("eval cpu --games many", "'--games'"),
        ("eval cpu --only-losses", "needs --record"),
        ("eval cpu --colour", "--colour"),
        ("eval", "AGENT"),
        ("watch cpu --delay nan", "delay must be"),
        ("watch cpu --games 0", "games must be"),
        ("dance", "dance"),
    ],
)
def test_an_error_is_one_line(uttt, arguments, cause):
    outcome = uttt(*arguments.split())
    assert cause in outcome.error
    assert outcome.out == ""


def test_a_missing_extra_is_answered_with_its_install_command(uttt, monkeypatch):
    monkeypatch.delitem(sys.modules, "uttt_agents.training.ppo.learner", raising=False)
    monkeypatch.setitem(sys.modules, "sb3_contrib", None)
    assert 'pip install ".[train]"' in uttt("train", "--out", "run").error
    assert os.listdir() == []
