"""What a run asks of a shared machine: threads, memory, and a disk that may refuse."""

import gc
import shutil
import threading
from pathlib import Path

import pytest

from support import FIXTURES
from uttt_agents import export, make_agent, train

pytest.importorskip("sb3_contrib")
import psutil
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

from uttt_agents.adapters.exporter import Exporter
from zoo import Plain

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


@pytest.mark.usefixtures("evaluate_once")
def test_two_workers_their_evaluations_and_exports_each_keep_to_one_torch_thread(monkeypatch):
    counts, outputs = set(), Plain.heads
    monkeypatch.setattr(
        Plain, "heads", lambda *given: counts.add(torch.get_num_threads()) or outputs(*given)
    )
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        train("run", "klent", policy=Plain(), threads=2, steps=512, games=8, batch_size=64)
        export(Plain(), "net.onnx")
        assert (counts, torch.get_num_threads()) == ({1}, 2)
    finally:
        torch.set_num_threads(before)


def test_later_exports_keep_no_copies_of_the_weights():
    network = nn.Sequential(nn.Flatten(), nn.Linear(486, 20_000), nn.Linear(20_000, 81))
    exporter, sizes = Exporter(make_agent(network), None, never_branches=True), []
    for _ in range(10):
        exporter.write(Path("net.onnx"))
        gc.collect()
        sizes.append(psutil.Process().memory_info().rss)
    assert min(sizes[-2:]) - max(sizes[1:3]) < 2 * Path("net.onnx").stat().st_size


def test_an_export_is_checked_against_the_cpu():
    class OnAGpu(Plain):
        """Rounds as TF32 would, until it is moved."""

        is_on_cpu = False

        def cpu(self):
            self.is_on_cpu = True
            return self

        def forward(self, planes):
            logits, values = super().forward(planes)
            is_exact = self.is_on_cpu or torch.compiler.is_compiling()
            return logits if is_exact else logits.round(decimals=1), values

    network = OnAGpu()
    assert export(network, "net.onnx").largest_difference < 1e-5
    assert not network.is_on_cpu


def test_tensorboard_reads_the_log_of_a_run_and_of_its_resumption():
    train("run", steps=64, n_envs=4, batch_size=64)
    history = train("run", resume=True, steps=192).history
    logged = EventAccumulator("run/tensorboard").Reload().Scalars("eval/exam")
    assert [event.step for event in logged] == [64, 128, 192]
    assert [event.value for event in logged] == pytest.approx([row["exam"] for row in history])


def test_a_log_that_cannot_be_written_is_one_warning(uttt, monkeypatch):
    shutil.copytree(FIXTURES / "run-v2-self", "run")
    Path("run/tensorboard").symlink_to("/proc")
    in_other_threads = []
    monkeypatch.setattr(threading, "excepthook", in_other_threads.append)
    outcome = uttt("train", "--out", "run", "--resume", "--steps", 300)
    assert (outcome.status, outcome.err.count("warning: "), in_other_threads) == (0, 1, [])
