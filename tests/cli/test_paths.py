"""Paths as people give them: with a `~` that no shell has expanded, or with odd characters."""

import json
import os
import shutil
from pathlib import Path

import pytest

from platforms import windows_lacks, words_of
from support import FIXTURES, python
from uttt_agents import evaluate, export, rate_series, selfplay, summarize, tournament, train
from uttt_agents.champion.weights import load_network
from uttt_env import Game, Record


@pytest.fixture(autouse=True)
def home(_in_an_empty_folder, monkeypatch):
    Path("home").mkdir()
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, os.path.abspath("home"))


def test_the_commands_expand_a_tilde(uttt):
    commands = [
        "tournament cpu random --games 2 --out=~/event",
        "eval cpu --games 2 --record=~/games",
        "analyze ~/games --seconds 0",
        "play --save=~/game.json",
        "play --resume=~/game.json",
        "replay ~/game.json --json",
    ]
    assert [uttt(*command.split()).status for command in commands] == [0] * len(commands)
    assert "already exists" in uttt("play", "--save=~/game.json").error
    assert os.listdir() == ["home"]
    assert {"event", "game.json", "games"} <= set(os.listdir("home"))


def test_the_functions_expand_a_tilde():
    pytest.importorskip("sb3_contrib")
    run = train("~/run", steps=1, n_envs=4, batch_size=64)
    export(run, "~/net.onnx")
    evaluate("cpu", games=2, record="~/games")
    tournament(["cpu", "random"], 2, out="~/event")
    rate_series(["cpu", "random"], 2, plot="~/curve.png")
    Record(Game()).save("~/game.json")
    assert (Record.load("~/game.json").game.moves, summarize("~/games", 0).games) == ([], 2)
    assert (Path(run).is_dir(), os.listdir()) == (True, ["home"])
    assert {"run", "net.onnx", "games", "event", "curve.png"} <= set(os.listdir("home"))


@windows_lacks("control characters in names")
def test_the_saved_line_spells_out_escape_codes(uttt):
    pytest.importorskip("sb3_contrib")
    shutil.copytree(FIXTURES / "run-v2-self", "a\x1b[2J")
    assert uttt("train", "--out", "a\x1b[2J", "--resume").out == "Saved a\\x1b[2J/model.zip\n"


def test_selfplay_starts_from_a_runs_folder(uttt):
    pytest.importorskip("sb3_contrib")
    shutil.copy(FIXTURES / "weights-v2.npz", "home/model.npz")
    run = selfplay("run", init="~", minutes=0.01)
    assert load_network(Path(run.model)).settings["parent"]["seed"] == 6
    refusal = uttt("selfplay", "--out", "other", "--init", FIXTURES / "run-v1").error
    assert "no run of uttt selfplay" in refusal


def test_curves_of_models_without_a_run(uttt):
    pytest.importorskip("sb3_contrib")
    shutil.copy(FIXTURES / "run-v1/model.zip", "a.zip")
    outcome = uttt("compare", "a.zip", "a.zip", "--games", 2, "--plot", "curves.png")
    assert "learning curves need the folders of runs, but a.zip is a model alone" in outcome.err
    shutil.copytree(FIXTURES / "run-v1", "run-1")
    for other in "cpu", "run-*":  # no curves are asked for
        outcome = uttt("compare", "*.zip", other, "--games", 2)
        assert (outcome.status, "learning curves" in outcome.err) == (0, False)


def test_curves_of_a_run_without_its_progress_file(uttt):
    pytest.importorskip("sb3_contrib")
    shutil.copytree(FIXTURES / "run-v4-board", "run-1", ignore=shutil.ignore_patterns("*.csv"))
    assert Path(uttt("compare", "run-*", "cpu", "--games", 2, "--json").json["plot"]).exists()


def test_patterns_reach_the_commands_as_they_are():
    """Typer would expand them on Windows, where no shell does."""
    Path("runs").mkdir()
    for name in "a-1", "a-2", "b-1", "b-2":
        shutil.copy(FIXTURES / "weights-v2.npz", f"runs/{name}.npz")
    a, b = (os.path.join("runs", f"{side}-*") for side in "ab")
    command = "-m", "uttt_agents", "compare", a, b, "--games", 2, "--json"
    assert json.loads(python(*command))["difference"] == 0


def test_a_tournament_takes_patterns(uttt):
    for name in "a-9", "a-10":
        shutil.copy(FIXTURES / "weights-v2.npz", f"{name}.npz")
    report = uttt("tournament", "a-*.npz", "random", "--games", 2, "--json").json
    assert set(report["table"]) == {"a-9.npz", "a-10.npz", "random"}


def test_a_path_in_advice_can_be_typed(uttt):
    folder = Path("my runs", "a")
    folder.mkdir(parents=True)
    assert str(folder) in words_of(uttt("eval", folder).error.split("`")[1])
