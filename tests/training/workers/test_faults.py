"""A worker that fails, ends or hangs, and a run that is stopped from outside."""

import os
import signal
import time
from pathlib import Path

import psutil
import pytest

from platforms import ON_WINDOWS, Command, still_running, windows_lacks
from support import wait_until
from uttt_agents.storage.checkpoints import Checkpoint, checkpoint_in

pytest.importorskip("sb3_contrib")
from parallel import ENDLESS, process_of, write_network

pytestmark = pytest.mark.long
NEEDS_SIGNALS = windows_lacks("signals between processes")


@pytest.fixture
def start():
    processes = []

    def started(algorithm="ppo"):
        size = "n_envs=8" if algorithm == "ppo" else "games=8"
        options = "--out", "run", "--threads", "2", "--algorithm", algorithm, "--set", size
        processes.append(Command("train", *options, *ENDLESS))
        return processes[-1]

    yield started
    for process in processes:
        process.kill()
        process.communicate()


def stored_steps():
    return Checkpoint.read(checkpoint_in(Path("run"))).steps


def wait_until_learning():
    wait_until(lambda: len(list(Path().glob("learning-*"))) == 2)


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize(
    ("algorithm", "fault", "rank", "cause"),
    [
        ("ppo", "1 / 0", 1, "worker 1 failed: ZeroDivisionError: division by zero (net.py, line"),
        (
            "klent",
            "os.kill(os.getpid(), 9)",
            1,
            "status 9" if ON_WINDOWS else "worker 1 was killed",
        ),
        ("klent", "time.sleep(1e6)", 1, "a worker hangs"),
        pytest.param("ppo", "time.sleep(1e6)", 0, "worker 0 hangs", marks=NEEDS_SIGNALS),
        ("klent", "logits = logits * torch.nan", 1, "stopped being finite"),
        ("ppo", "logits = logits * torch.nan", 1, "stopped being finite"),
    ],
)
def test_a_fault_ends_the_run_with_its_cause_and_the_run_resumes(
    uttt, start, algorithm, fault, rank, cause
):
    write_network(fault, rank, patience=4)
    process = start(algorithm)
    last = process.communicate(timeout=200)[1].splitlines()[-1]
    assert (process.returncode, cause in last) == (1, True), last
    assert f"run keeps the checkpoint of step {stored_steps():,}" in last
    assert still_running() == []
    write_network(exports=True)  # this process's modules must stay as they are
    steps = stored_steps() + 2
    outcome = uttt("train", "--out", "run", "--resume", "--policy", "net.py:Net", "--steps", steps)
    assert (outcome.status, stored_steps() >= steps) == (0, True), outcome.err


@pytest.mark.parametrize(
    ("name", "ranks"),
    [
        ("SIGINT", [0]),
        pytest.param("SIGTERM", [1, 0], marks=NEEDS_SIGNALS),
        pytest.param("SIGTERM", [1], marks=NEEDS_SIGNALS),
    ],
)
def test_a_signal_to_any_worker_saves_the_run(start, name, ranks):
    write_network(exports=ranks == [0])
    process = start()
    wait_until_learning()
    for rank in ranks:
        if rank:
            os.kill(process_of(rank), getattr(signal, name))
        else:
            process.stop(name)
    last = process.communicate(timeout=60)[1].splitlines()[-1]
    assert (process.returncode, last.startswith("Interrupted. To go on")) == (130, True), last
    assert (stored_steps() > 0, still_running()) == (True, [])


def test_a_worker_that_hangs_does_not_outlive_a_kill(start):
    write_network("time.sleep(1e6)")
    process = start()
    wait_until_learning()
    process.kill()
    wait_until(lambda: not still_running(), 30)


@NEEDS_SIGNALS
def test_a_suspended_run_goes_on_and_no_worker_outlives_a_kill(start):
    """Ctrl-Z comes while the first worker waits for the second, when a timeout is running."""
    write_network("time.sleep(1); os.kill(os.getppid(), signal.SIGTSTP); time.sleep(1)", patience=3)
    process = start()
    wait_until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
    time.sleep(9)  # longer than a worker waits for one that hangs
    process.send_signal(signal.SIGCONT)
    time.sleep(3)
    assert (process.poll(), len(still_running())) == (None, 2)
    os.kill(process_of(1), signal.SIGSTOP)  # so that it cannot end by itself
    process.kill()
    wait_until(lambda: not still_running(), 30)
