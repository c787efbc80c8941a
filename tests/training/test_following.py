"""Following a long run: its log, its harder opponents, and its losses."""

import itertools
import math
import re
import shutil
from pathlib import Path

import pytest

from support import FIXTURES, first_legal, settings_of_a_new_run
from uttt_agents import train
from uttt_agents.cli.output import RunLog
from uttt_env import OptionError, Rules

pytest.importorskip("sb3_contrib")
pytestmark = pytest.mark.usefixtures("evaluate_once")

SMALL = "--out", "run", "--set", "n_envs=8", "--set", "channels=4"


def opponents_in(row):
    return [key.removeprefix("score vs ") for key in row if key.startswith("score vs ")]


def test_a_log_file_gets_the_share_done_and_the_time_left_also_after_resuming(capsys, monkeypatch):
    clock = itertools.count(0, 600)
    monkeypatch.setattr("uttt_agents.cli.output.time.monotonic", lambda: next(clock))
    log = RunLog(lambda _done: None)
    for done in 0.5, 0.52, 0.55:
        log.show_progress(done)
    log.note_row({"steps": 1000, "train/value_loss": 0.1})
    assert capsys.readouterr().err == "steps 1,000; 55 % done, 1:30:00 left\n"


def test_the_command_plays_the_added_opponents_and_remembers_them(uttt):
    added = "--evaluate-against", "minimax:1", "--evaluate-against", "cpu"
    for options in (*added, "--steps", 1), ("--resume", "--steps", 600):
        line = uttt("train", *SMALL, *options).err.splitlines()[-1]
        assert re.findall(r"score vs (\S+)", line) == ["cpu", "mcts:100", "minimax:1"]
        assert line.endswith("; 100 % done, 0:00:00 left")
    assert uttt("train", *SMALL, *added, "--resume").status == 0
    refusal = uttt("train", *SMALL, "--resume", "--evaluate-against", "random").error
    assert "began with evaluate_against" in refusal


@pytest.mark.parametrize(
    ("options", "opponents"),
    [
        ({}, []),
        ({"minutes": 3}, ["champion:1"]),
        ({"steps": 10**7, "evaluate_against": ["random", "champion:1"]}, ["champion:1", "random"]),
        ({"minutes": 3, "rules": Rules(full_board="filler")}, []),
    ],
)
def test_a_long_run_meets_the_champion_if_its_rules_have_one(options, opponents):
    assert settings_of_a_new_run("ppo", **options)["evaluate_against"] == opponents


def test_an_added_opponent_is_not_trained_against_nor_taken_for_one_that_is():
    calls = {"trained": 0, "evaluated": 0}

    def counting(name):
        def play(observation, mask):
            calls[name] += 1
            return first_legal(observation, mask)

        return play

    def note(_done):
        while_learning.append(dict(calls))

    while_learning = []
    options = {"opponent": counting("trained"), "evaluate_against": counting("evaluated")}
    run = train("run", steps=1, n_envs=8, on_progress=note, **options)
    assert len(opponents_in(run.history[-1])) == 2
    assert while_learning[-1]["trained"] > while_learning[-1]["evaluated"] == 0 < calls["evaluated"]


def test_an_added_opponent_that_is_code_has_to_be_named_again(uttt):
    Path("bot.py").write_text("def play(observation, mask): return mask.argmax()")
    added = "--evaluate-against", "bot.py:play"
    assert uttt("train", *SMALL, *added, "--steps", 1).status == 0
    assert "again: --evaluate-against bot.py:play" in uttt("train", *SMALL, "--resume").error
    assert uttt("train", *SMALL, *added, "--resume").status == 0


def test_a_run_keeps_a_copy_of_the_model_that_it_replaces_and_is_measured_against():
    shutil.copytree(FIXTURES / "run-v2-finished", "run")
    train("run", steps=1, n_envs=8, evaluate_against="run", overwrite=True)
    (kept,) = Path("run/kept-opponents").iterdir()
    assert kept.read_bytes() == (FIXTURES / "run-v2-finished/model.onnx").read_bytes()
    assert opponents_in(train("run", resume=True, steps=600).history[-1])[-1] == "run"


@pytest.mark.parametrize(("name", "cause"), [("self", "fixed agent"), ("nobody", "nobody")])
def test_a_bad_opponent_is_refused_before_the_folder_is_made(name, cause):
    with pytest.raises(OptionError, match=cause):
        train("run", evaluate_against=name)
    assert not Path("run").exists()


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize(
    ("name", "size", "policy_loss"),
    [("ppo", {"n_envs": 8}, "policy_gradient_loss"), ("klent", {"games": 8}, "policy_loss")],
)
def test_rows_have_the_losses_beside_the_history(name, size, policy_loss):
    rows = []
    history = train("run", name, steps=1, on_row=rows.append, **size).history
    assert rows[0].items() > history[0].items()
    assert rows[0]["train/value_loss"] > 0
    assert math.isfinite(rows[0][f"train/{policy_loss}"])
