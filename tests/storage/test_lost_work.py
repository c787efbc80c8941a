"""An old run, a user's own files and a run's length survive whatever is tried in their folder."""

import errno
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest

from support import ANY_BOT, FIXTURES, tree
from uttt_agents import selfplay, tournament, train
from uttt_agents.storage.checkpoints import Checkpoint
from uttt_env import Agent, DivergedError

SMALL = {"games": 8, "plies": 8, "batch_size": 64}
TOURNAMENT = "tournament", "cpu", "random", "--games", 2, "--out", "run"


@pytest.fixture
def learners():
    pytest.importorskip("sb3_contrib")


@pytest.fixture
def old_run(learners, _in_an_empty_folder):
    shutil.copytree(FIXTURES / "run-v3-imitation", "run")
    return tree("run")


def stop(*_):
    raise KeyboardInterrupt


def taking(seconds):
    """So that the run is past the shortest limit in minutes, on any machine."""
    return lambda _share: time.sleep(seconds)


def write_own(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("mine")
    return names


@pytest.mark.parametrize("out", ["run", "new/run"])
def test_a_run_that_fails_only_at_its_real_size_changes_nothing(uttt, old_run, out):
    before = tree(".")
    options = "--overwrite", "--opponent", ANY_BOT, "--opening", 0, "--steps", 1
    outcome = uttt("train", "--out", out, *options)
    assert (outcome.status, "64" in outcome.err.splitlines()[-1]) == (1, True)
    assert tree(".") == before


def test_a_run_that_diverges_at_once_keeps_the_old_one(old_run):
    with pytest.raises(DivergedError, match="run is as it was"):
        train("run", "klent", overwrite=True, steps=10**5, learning_rate=1e9, **SMALL)
    assert tree("run") == old_run


@pytest.mark.parametrize("step", ["loop.measure", "two_sided.learner.write_arrays"])
def test_a_first_evaluation_or_save_that_fails_keeps_the_old_run(old_run, monkeypatch, step):
    def fail_from_now_on(_share):
        monkeypatch.setattr(f"uttt_agents.training.{step}", lambda *_: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        train("run", "klent", overwrite=True, steps=64, on_progress=fail_from_now_on, **SMALL)
    assert tree("run") == old_run


@pytest.mark.parametrize("learn", [train, selfplay])
def test_an_interrupt_before_the_first_save_keeps_the_old_run(old_run, learn):
    with pytest.raises(KeyboardInterrupt) as caught:
        learn("run", overwrite=True, on_progress=stop)
    assert (tree("run"), "can be resumed" in str(caught.value)) == (old_run, False)


def test_a_tournament_with_an_agent_that_fails_keeps_the_old_one():
    class Broken(Agent):
        def act(self, batch):
            raise ZeroDivisionError

    tournament(["cpu", "random"], 2, out="run")
    before = tree("run")
    with pytest.raises(ZeroDivisionError):
        tournament(["cpu", "random", Broken()], 100, out="run", overwrite=True, threads=1)
    assert tree("run") == before


def test_a_new_run_leaves_the_users_files_in_its_subfolders(old_run):
    own = write_own(
        "run/snapshots/step-16-best.onnx",
        "run/snapshots/step-16.notes.txt",
        "run/tensorboard/PPO_1/events.out.tfevents.1",
        "run/kept-opponents/rival.zip",
    )
    train("run", overwrite=True, steps=1, n_envs=4, batch_size=64)
    assert [Path(name).read_text() for name in own] == ["mine"] * len(own)
    assert not Path("run/snapshots/step-256.onnx").exists()


def test_a_tournament_leaves_games_that_it_did_not_play(uttt):
    (own,) = write_own("run/games/game-0001.json")
    assert uttt(*TOURNAMENT, "--games", 22, "--overwrite").status == 0
    assert uttt(*TOURNAMENT, "--overwrite").status == 0
    assert sorted(os.listdir("run/games")) == ["0-1-0000000.json", Path(own).name]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (TOURNAMENT, "results.json"),
        (("train", "--out", "run", "--steps", 1), "model.zip"),
        (("train", "--out", "run", "--steps", 1), "settings.json"),
    ],
)
def test_another_programs_file_of_the_same_name_is_not_replaced(uttt, command, name):
    write_own(f"run/{name}")
    assert f"holds no run, but its {name}" in uttt(*command, "--overwrite").error
    assert tree("run") == {name: b"mine"}


@pytest.mark.parametrize("limit", [{"steps": 1}, {"minutes": 0.001}])
def test_renewing_the_files_keeps_a_runs_length(learners, limit):
    with pytest.raises(KeyboardInterrupt):
        train("run", "klent", steps=12_800, on_row=stop, on_progress=taking(0.01), **SMALL)
    (first,) = train("run", resume=True, **limit).history
    assert json.loads(Path("run/settings.json").read_text())["settings"]["steps"] == 12_800
    with pytest.raises(KeyboardInterrupt):
        train("run", resume=True, on_row=stop)
    assert Checkpoint.read(Path("run/checkpoint.npz")).steps > first["steps"]


def test_renewing_the_files_keeps_a_selfplay_runs_length(learners):
    from uttt_agents.champion.weights import load_network

    with pytest.raises(KeyboardInterrupt):
        selfplay("run", minutes=2, width=16, on_row=stop, on_progress=taking(0.6))
    assert len(selfplay("run", resume=True, minutes=0.01).history) == 1
    assert load_network(Path("run/checkpoint.npz")).settings["minutes"] == 2


def test_no_job_needs_room_in_the_temporary_folder(learners, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    for name in "mkdtemp", "mkstemp":
        monkeypatch.setattr(tempfile, name, full)
    run = train("run", "klent", policy=f"{FIXTURES}/valued.py:Valued", steps=1, **SMALL)
    assert len(tournament([run, "cpu"], 2).matches) == 1
