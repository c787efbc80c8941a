"""A job that is stopped at a bad moment, and the one command that starts it or takes it on."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from platforms import windows_lacks
from support import FIXTURES, tree
from uttt_agents import evaluate, export, make_agent, tournament, train
from uttt_agents.storage.checkpoints import Checkpoint, checkpoint_in
from uttt_agents.storage.run_files import read_progress
from uttt_env.support import files

pytest.importorskip("sb3_contrib")
from uttt_agents.sb3 import MaskedDQN, ScoreCallback
from uttt_env.sb3 import make_vec_env

PPO = {"steps": 64, "n_envs": 4, "n_steps": 16, "batch_size": 64}
KLENT = {"algorithm": "klent", "steps": 64, "games": 8, "plies": 8, "batch_size": 64}
TERMINATED = """
import signal
from uttt_agents import train
def stop(share):
    if share:
        signal.raise_signal(signal.{name})
{handler}
try:
    train("run", steps=10**6, n_envs=4, n_steps=16, batch_size=64, on_progress=stop)
except KeyboardInterrupt:
    pass
"""


def stored():
    return Checkpoint.read(checkpoint_in(Path("run")))


@windows_lacks("signals between processes")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_script_saves_at_a_signal_and_then_ends_by_it(name):
    code = TERMINATED.format(name=name, handler=f"signal.signal(signal.{name}, signal.SIG_DFL)")
    status = subprocess.run([sys.executable, "-c", code], check=False).returncode
    assert (status, stored().steps) == (-getattr(signal, name), 64)


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize("handler", [signal.SIG_DFL, print])
def test_a_scripts_own_handler_stays(handler):
    before, during = signal.signal(signal.SIGTERM, handler), set()
    try:
        train("run", on_progress=lambda _: during.add(signal.getsignal(signal.SIGTERM)), **PPO)
        assert signal.getsignal(signal.SIGTERM) == handler
        assert (during == {handler}) == (handler is print)
    finally:
        signal.signal(signal.SIGTERM, before)


def interrupt_at_writing(monkeypatch, name):
    """Once, when the run has learned. Returns its `on_progress`."""
    write, left = files.atomic_write, [KeyboardInterrupt]

    def interrupted(path):
        if path.name == name and left:
            raise left.pop()
        return write(path)

    return lambda _share: monkeypatch.setattr(files, "atomic_write", interrupted)


@pytest.mark.parametrize(
    ("options", "name"),
    [(PPO, "best.zip"), (PPO, "model.zip"), (PPO, "progress.csv"), (KLENT, "model.onnx")],
)
def test_an_interrupt_in_the_last_save_leaves_no_file_stale(monkeypatch, options, name):
    with pytest.raises(KeyboardInterrupt):
        train("run", on_progress=interrupt_at_writing(monkeypatch, name), **options)
    assert [row["steps"] for row in read_progress(Path("run"))] == [64]
    assert (list(make_agent("run").caveats), Path("run/learning-curve.png").exists()) == ([], True)
    if options is PPO:
        assert Checkpoint.read(Path("run/best.zip")).steps == 64


def test_resuming_makes_up_for_a_kill_after_the_last_checkpoint():
    train("run", **PPO)
    Path("run/progress.csv").unlink()
    train("run", resume=True)
    assert [row["steps"] for row in read_progress(Path("run"))] == [64]


@pytest.mark.parametrize("options", [PPO, KLENT])
def test_resuming_makes_up_for_an_interrupted_last_evaluation(uttt, monkeypatch, options):
    def stop(_learner):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("uttt_agents.training.loop.measure", stop)
        with pytest.raises(KeyboardInterrupt):
            train("run", **options)
    for _ in range(2):
        assert uttt("train", "--out", "run", "--resume").status == 0
        assert [row["steps"] for row in read_progress(Path("run"))] == [64]


@pytest.mark.parametrize(
    ("job", "name"),
    [
        (lambda: train("run", resume=True, **PPO), "model.zip"),
        (lambda: train("run", resume=True, **PPO), "snapshots/step-7.zip"),
        (lambda: tournament(["cpu", "random"], 2, out="run"), "games/0-1-0000000.json"),
        (lambda: evaluate("cpu", games=2, record="run"), "game-0007.json"),
        (lambda: export(FIXTURES / "sb3-a2c.zip", "run/a.pt"), "a.pt"),
        (
            lambda: MaskedDQN(env=make_vec_env(1)).learn(
                1, ScoreCallback(games=2, best_model_save_path="run")
            ),
            "best_model.zip",
        ),
    ],
)
def test_the_next_job_removes_what_a_kill_left_half_written(job, name):
    killed = [files.atomic_write(Path("run", each)) for each in (name, "mine.txt")]
    for write in killed:
        write.__enter__().close()
    job()
    (left,) = Path("run").rglob("*.partial")
    assert left.name.startswith(".mine.txt.")


@pytest.mark.parametrize("has_a_log", [False, True])
@pytest.mark.parametrize(
    "command",
    [
        f"train --steps 1 --set n_envs=4 --init {FIXTURES}/export-v1.pt",
        "tournament cpu random --games 2",
        pytest.param(
            f"selfplay --minutes 0.01 --init {FIXTURES}/weights-v2.npz", marks=pytest.mark.long
        ),
    ],
)
def test_one_command_starts_a_job_and_goes_on_with_it(uttt, command, has_a_log):
    if has_a_log:
        Path("run").mkdir(), Path("run/slurm.out").touch()
    first, again = (uttt(*command.split(), "--out", "run", "--resume") for _ in range(2))
    assert (first.status, again.status) == (0, 0), first.err + again.err
    assert ["run holds no run yet, so a new one starts" in each.err for each in (first, again)] == [
        True,
        False,
    ]


def test_a_run_without_its_checkpoint_is_not_started_anew(uttt):
    shutil.copytree(FIXTURES / "run-v5-workers", "run")
    Path("run/model.zip").unlink()
    before = tree("run")
    assert "model.zip: cannot read" in uttt("train", "--out", "run", "--resume").error
    assert tree("run") == before
    assert uttt("train", "--out", "new", "--resume", "--show-settings").status == 0
