"""What a run asks of a shared machine: threads, memory, and a disk that may refuse."""

import gc
import os
import shutil
import threading
from pathlib import Path

import pytest

from platforms import ON_WINDOWS
from support import FIXTURES, python
from uttt_agents import export, make_agent, train

pytest.importorskip("sb3_contrib")
import psutil
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

from uttt_agents.exporting.onnx_export import Exporter
from zoo import Plain

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


@pytest.mark.long
@pytest.mark.usefixtures("evaluate_once")
def test_two_workers_their_evaluations_and_exports_each_keep_to_one_torch_thread(monkeypatch):
    def note_threads(*_):
        if not torch.compiler.is_compiling():
            Path(f"{os.getpid()}.{torch.get_num_threads()}.threads").touch()

    network, before = Plain(), torch.get_num_threads()
    network.policy.register_forward_hook(note_threads)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    torch.set_num_threads(2)
    try:
        train("run", "klent", policy=network, threads=2, steps=512, games=8, batch_size=64)
        export(network, "net.onnx")
        counts = [path.suffixes[0] for path in Path().glob("*.threads")]
        assert (counts, torch.get_num_threads()) == ([".1", ".1"], 2)
    finally:
        torch.set_num_threads(before)


def test_the_commands_that_play_do_not_let_torch_spin():
    source = "import os\nopen('policy', 'w').write(os.environ['OMP_WAIT_POLICY'])\n"
    Path("bot.py").write_text(f"{source}def play(observation, mask): return mask.argmax()")
    unset = {key: value for key, value in os.environ.items() if key != "OMP_WAIT_POLICY"}
    python("-m", "uttt_agents", "eval", "bot.py:play", "--games", 2, env=unset)
    assert Path("policy").read_text() == "PASSIVE"


def test_later_exports_keep_no_copies_of_the_weights():
    network = nn.Sequential(nn.Flatten(), nn.Linear(486, 20_000), nn.Linear(20_000, 81))
    exporter, sizes = Exporter(make_agent(network), None), []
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
    train("run", steps=64, n_envs=4, n_steps=16, batch_size=64)
    history = train("run", resume=True, steps=192).history
    logged = EventAccumulator("run/tensorboard").Reload().Scalars("eval/exam")
    assert [event.step for event in logged] == [64, 128, 192]
    assert [event.value for event in logged] == pytest.approx([row["exam"] for row in history])


def test_a_log_that_cannot_be_written_is_one_warning(uttt, monkeypatch):
    shutil.copytree(FIXTURES / "run-v2-self", "run")
    logs = Path("run/tensorboard")
    logs.touch() if ON_WINDOWS else logs.symlink_to("/proc")
    in_other_threads = []
    monkeypatch.setattr(threading, "excepthook", in_other_threads.append)
    outcome = uttt("train", "--out", "run", "--resume", "--steps", 300)
    assert (outcome.status, outcome.err.count("warning: "), in_other_threads) == (0, 1, [])


def test_a_containers_quota_limits_the_threads():
    Path("bot.py").write_text("""
import os
from uttt_env.support.threads import allowed_threads
open("threads", "w").write(f"{allowed_threads()} {os.environ.get('OMP_NUM_THREADS')}")
def play(observation, mask): return mask.argmax()
""")
    code = """
import os, joblib.externals.loky.backend.context as loky, uttt_agents.cli
os.cpu_count, os.sched_getaffinity = lambda: 32, lambda _: set(range(32))
loky._cpu_count_cgroup = lambda _: 3
uttt_agents.cli.main()
"""
    unset = {key: value for key, value in os.environ.items() if key != "OMP_NUM_THREADS"}
    python("-c", code, "eval", "bot.py:play", "--games", 2, env=unset)
    assert Path("threads").read_text() == "3 3"
