"""`--threads N`: N processes that take the same steps."""

import os
import threading
from pathlib import Path

import numpy as np
import pytest

from support import python
from uttt_agents import evaluate, train
from uttt_agents.evaluation.matches.match import PERIODIC_SEED
from uttt_env import AgentError, UtttWarning, WorkerError

pytest.importorskip("sb3_contrib")
import torch

import parallel
import zoo
from uttt_agents.execution.distributed.launching import local_group
from uttt_agents.loading.stored_weights import StoredWeights

pytestmark = pytest.mark.filterwarnings("ignore::uttt_env.UtttWarning", "ignore::FutureWarning")

SMALL = {
    "ppo": {"n_envs": 8, "n_steps": 8, "batch_size": 32},
    "klent": {"games": 8, "batch_size": 32},
    "alphazero": {"games": 8, "plies": 4, "batch_size": 32, "simulations": 2, "reuse": 1},
    "imitation": {"games": 8, "batch_size": 32, "teacher": "cpu", "reuse": 1},
}


def weights(folder):
    return {name: each.numpy() for name, each in StoredWeights.read(folder).tensors.items()}


@pytest.mark.long
def test_four_workers_step_by_the_gradient_of_their_joined_batch():
    with local_group(4, parallel.assert_gradients_are_those_of_the_joined_batch) as group:
        parallel.assert_gradients_are_those_of_the_joined_batch(group)


@pytest.mark.long
@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize("name", ["ppo", "klent"])
def test_all_workers_keep_equal_weights_and_buffers_also_when_resumed_with_more(name):
    first = train("run", name, policy=parallel.Recording(), threads=2, steps=256, **SMALL[name])
    parallel.assert_all_took_the_same_steps_on_their_own_games(2)
    second = train("run", policy=parallel.Recording(), threads=4, steps=1024, resume=True)
    parallel.assert_all_took_the_same_steps_on_their_own_games(4)
    alone = train("run", policy=parallel.Recording(), steps=1088, resume=True)
    assert [run.history[-1]["steps"] for run in (first, second, alone)] == [256, 1024, 1088]


@pytest.mark.long
@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize("name", SMALL)
def test_the_seed_and_the_workers_fix_the_weights_whenever_the_run_pauses(name, monkeypatch):
    options = {"steps": 512, "seed": 1} | SMALL[name]
    train("alone", name, **options)
    unpaused = train("a", name, threads=2, **options)
    monkeypatch.setattr("uttt_agents.training.loop._MOST_MINUTES_UNSAVED", 0)
    assert len(train("b", name, threads=2, **options).history) > len(unpaused.history)
    np.testing.assert_equal(weights("a"), weights("b"))
    assert not np.array_equal(*(weights(run)["network.board.weight"] for run in ("a", "alone")))


@pytest.mark.usefixtures("quickly")
def test_a_pause_does_not_change_which_past_selves_are_met(monkeypatch):
    options = {"steps": 1024, "past_share": 0.5} | SMALL["ppo"]
    train("a", **options)
    monkeypatch.setattr("uttt_agents.training.loop._MOST_MINUTES_UNSAVED", 0)
    train("b", **options)
    np.testing.assert_equal(weights("a"), weights("b"))


@pytest.mark.long
@pytest.mark.usefixtures("evaluate_once")
def test_three_workers_share_out_the_games_of_one_evaluation():
    def opponent(_observation, mask):
        with Path(f"{os.getpid()}.moves").open("a") as file:
            file.write(".")
        return int(mask.argmax())

    run = train("run", threads=3, steps=1, evaluate_against=opponent, **SMALL["ppo"])
    moves = [len(path.read_text()) for path in Path().glob("*.moves")]
    assert (len(moves), max(moves) < 0.4 * sum(moves)) == (3, True)
    (name,) = (key for key in run.history[-1] if key.startswith("score vs opponent"))
    alone, row = evaluate(run, opponent, 200, PERIODIC_SEED), run.history[-1]
    shared = [row[name], row[f"low of {name}"], row[f"high of {name}"]]
    assert shared == pytest.approx([alone.score, *alone.interval], abs=1e-5)


@pytest.mark.long
def test_a_script_without_a_main_guard_trains_its_own_class_in_place():
    Path("json.py").write_text("raise SystemExit('a file in the current folder was imported')")
    Path("scripts").mkdir()
    Path("scripts/mine.py").write_text("""
import torch
from uttt_agents import train
print("ran")
class Net(torch.nn.Linear):
    def forward(self, planes):
        return super().forward(planes.flatten(1))
net = Net(486, 81)
before = net.weight.clone()
train("run", policy=net, threads=2, steps=1, n_envs=8)
torch.save(net.state_dict(), "net.pt")
print(torch.equal(before, net.weight), torch.distributed.is_initialized())
""")
    assert python("scripts/mine.py").split() == ["ran", "False", "False"]
    np.testing.assert_array_equal(weights("run")["network.weight"], torch.load("net.pt")["weight"])


def locked():
    network = zoo.Plain()
    network.lock = threading.Lock()
    return network


@pytest.mark.parametrize(("make", "cause"), [(locked, "lock"), (zoo.scripted, "serialize")])
def test_a_module_that_cannot_be_sent_is_refused(make, cause):
    with pytest.raises(AgentError, match=f"cannot be sent to a worker: .*{cause}.*FILE.py:NAME"):
        train("run", policy=make(), threads=2)
    assert not Path("run").exists()


@pytest.mark.long
def test_a_module_that_a_worker_cannot_rebuild_is_refused():
    class Unwilling(zoo.Plain):
        def __setstate__(self, _state):
            raise KeyError("mine")

    with pytest.raises(WorkerError, match="worker 1 failed: KeyError: 'mine'"):
        train("run", policy=Unwilling(), threads=2)
    assert not Path("run").exists()


def test_more_workers_than_memory_allows_are_refused_before_any_starts(uttt, monkeypatch):
    monkeypatch.setattr("uttt_agents.training.preflight.memory.memory_limit", lambda: 2e9)
    monkeypatch.setattr("uttt_agents.execution.distributed.launching.Child", None)
    line = uttt("train", "--out", "run", "--threads", 16).error
    assert line.endswith(
        "5.1 GB of memory, and there are 2.0; use at most 6 workers on this machine"
    )
    assert not Path("run").exists()


@pytest.mark.long
def test_the_size_of_each_worker_counts_too_and_more_workers_than_cores_get_a_note(monkeypatch):
    monkeypatch.setattr("uttt_agents.training.preflight.memory.memory_limit", lambda: 2e9)
    monkeypatch.setattr("uttt_agents.training.workers.core_count", lambda: 1)
    with (
        pytest.warns(UtttWarning, match="more workers \\(2\\) than cores \\(1\\)"),
        pytest.raises(ValueError, match="use at most 1 workers"),
    ):
        train("run", threads=2, n_envs=1024, n_steps=1024)
    assert not Path("run").exists()
