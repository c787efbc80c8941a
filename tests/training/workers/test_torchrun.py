"""Two torchrun nodes on loopback. Each has a folder of its own, unless a test shares one."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from platforms import native, windows_lacks
from support import ROOT, wait_until
from uttt_agents.storage.checkpoints import Checkpoint

pytest.importorskip("sb3_contrib")
import parallel

pytestmark = [pytest.mark.long, windows_lacks("torch with libuv, which torchrun needs")]

TRAIN = "-m", "uttt_agents", "train", "--out", "run", "--set", "n_envs=8"


@pytest.fixture
def nodes():
    """Starts a node for each pair of a folder and a command."""
    started = []

    def start(*places):
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
        loopback = socket.if_nameindex()[0][1]
        path = os.pathsep.join([str(ROOT / "tests"), os.environ["PYTHONPATH"]])
        variables = os.environ | {"GLOO_SOCKET_IFNAME": loopback, "PYTHONPATH": path}
        launcher = (
            f"-m torch.distributed.run --nnodes 2 --master-addr 127.0.0.1 --master-port {port}"
        )
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        for rank, (folder, command) in enumerate(places):
            Path(folder).mkdir(exist_ok=True)
            words = [sys.executable, *launcher.split(), f"--node-rank={rank}", *command]
            started.append(subprocess.Popen(words, cwd=folder, env=variables, text=True, **pipes))
        return started[-2:]

    yield start
    for node in started:
        node.terminate()
        node.communicate()


def outcomes(nodes):
    return [(*node.communicate(timeout=200), node.returncode) for node in nodes]


def test_the_first_node_alone_prints_and_has_the_folder_also_to_resume(nodes):
    for more, steps in (["--steps", "1"], 1024), (["--steps", "1025", "--resume"], 2048):
        first, second = outcomes(nodes(("a", [*TRAIN, *more]), ("b", [*TRAIN, *more])))
        assert (first[0], first[2]) == (native("Saved run/model.zip\n"), 0), first[1]
        assert f"steps {steps:,}, " in first[1]
        assert (second[0], "steps" in second[1], second[2]) == ("", False, 0), second[1]
        assert list(Path("b").iterdir()) == []


def test_a_script_gets_the_joined_gradient_equal_weights_and_the_result_on_each_node(nodes):
    Path("script.py").write_text("""
import parallel
from uttt_agents.training import workers
from uttt_agents import train
from uttt_agents.execution.distributed import place_under_torchrun
from uttt_agents.execution.distributed.launching import torchrun_group

with torchrun_group(place_under_torchrun(), has_own_gpu=False) as group:
    parallel.assert_gradients_are_those_of_the_joined_batch(group)
workers._exporter = lambda *_: None  # a network that writes files cannot be exported
workers.dry_run = lambda *_: None
run = train("run", "klent", policy=parallel.Recording(), steps=128, games=8, batch_size=32)
print(run.model, run.history[-1]["steps"])
""")
    for out, err, status in outcomes(nodes(*[(".", ["script.py"])] * 2)):
        assert (out, status) == (native("run/model.onnx 128\n"), 0), err
    parallel.assert_all_took_the_same_steps_on_their_own_games(2)


def test_one_command_survives_a_restart_that_the_nodes_count_differently(nodes):
    """Only the node whose worker failed counts the restart, so the other's count stays at 0."""
    parallel.write_network("Path('failed').exists() or Path('failed').touch() or os._exit(1)")
    options = "--policy", "net.py:Net", "--set", "batch_size=32", "--steps", "2048", "--resume"
    Path("attempts.py").write_text(f"""
import os, subprocess, sys
for attempt in range(2):
    os.environ["TORCHELASTIC_RESTART_COUNT"] = str(attempt * int(os.environ["RANK"]))
    status = subprocess.run([sys.executable, *{[*TRAIN, *options]}]).returncode
    open(f"ended-{{attempt}}-{{os.environ['RANK']}}", "w").close()
    while not all(os.path.exists(f"ended-{{attempt}}-{{rank}}") for rank in "01"):
        __import__("time").sleep(0.1)
    print("status", status)
""")
    (out, err, _), _ = outcomes(nodes(*[(".", ["attempts.py"])] * 2))
    assert [line for line in out.splitlines() if "status" in line] == ["status 1", "status 0"], err
    assert err.count("holds no run yet") == 1
    assert Checkpoint.read(Path("run/checkpoint.zip")).steps == 2048


def test_nodes_with_different_settings_are_refused(nodes):
    for _, err, status in outcomes(nodes(("a", [*TRAIN, "--seed", "1"]), ("b", TRAIN))):
        assert "error: the nodes differ in seed: worker 0 has 1, and worker 1 has None" in err
        assert status == 1
    assert list(Path("a").iterdir()) == []


def test_nodes_with_different_versions_are_refused(nodes):
    Path("b/numba-0.1.dist-info").mkdir(parents=True)  # found first, because of `-m`
    Path("b/numba-0.1.dist-info/METADATA").write_text("Name: numba\nVersion: 0.1\n")
    for _, err, status in outcomes(nodes(("a", TRAIN), ("b", TRAIN))):
        assert ("the nodes differ in numba" in err, status) == (True, 1), err


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("os.kill(os.getpid(), 9)", "error: a worker hangs, has ended or is cut off"),
        ("time.sleep(1e6)", "is cut off: Timed out"),
        ("os.kill(os.getppid(), 15)", "Interrupted. To go on"),
    ],
)
def test_the_first_node_saves_when_the_second_is_lost(nodes, fault, cause):
    parallel.write_network(fault, patience=4)
    first, _ = nodes(*[(".", [*TRAIN, *parallel.ENDLESS])] * 2)
    ((_, err, status),) = outcomes([first])
    assert (cause in err, status) == (True, 1), err
    assert Checkpoint.read(Path("run/checkpoint.zip")).steps > 0


def test_sigterm_to_every_process_saves_as_under_slurm(nodes):
    parallel.write_network()
    both = nodes(*[(".", [*TRAIN, *parallel.ENDLESS])] * 2)
    wait_until(lambda: len(list(Path().glob("learning-*"))) == 2)
    for pid in [*map(parallel.process_of, (1, 0)), *(node.pid for node in both)]:
        os.kill(pid, signal.SIGTERM)
    first, second = outcomes(both)
    assert ("Interrupted. To go on" in first[1], "Interrupted" in second[1]) == (True, False)
    assert Checkpoint.read(Path("run/checkpoint.zip")).steps > 0
