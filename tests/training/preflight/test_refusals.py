"""A run that cannot begin or go on says why, and its folder stays as it was."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from support import FIXTURES, contents
from uttt_agents import selfplay, train
from uttt_agents.storage.archives import read_arrays, write_arrays
from uttt_env import AgentError, FileError

pytest.importorskip("sb3_contrib")
import torch

from uttt_agents.training.preflight import memory
from zoo import Plain

RESUME = "train", "--out", "run", "--resume", "--steps", 99_000


def refusal(uttt, *command):
    before = contents("run")
    line = uttt(*command).error
    assert contents("run") == before
    return line


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda about, _: about.update(format="uttt-selfplay"), "try uttt selfplay --resume"),
        (lambda about, _: about["history"][0].pop("steps"), '"history" is damaged'),
        (lambda about, _: about["history"][0].update(exam="high"), '"history" is damaged'),
        (lambda about, _: about["settings"].update(colour=1), '"settings" is damaged'),
        (lambda _, arrays: arrays.pop("network.board.weight"), "do not fit the network"),
        (lambda _, arrays: arrays.update({"adam.0.exp_avg": np.zeros(1)}), "exp_avg has the shape"),
        (lambda _, arrays: arrays.update(padding=np.zeros(60_000_000, np.int8)), "limit of 50 MB"),
    ],
)
def test_a_damaged_klent_checkpoint(uttt, damage, cause):
    shutil.copytree(FIXTURES / "run-v2-finished", "run")
    about, arrays = read_arrays(Path("run/checkpoint.npz"), "uttt-run")
    damage(about, arrays)
    write_arrays(Path("run/checkpoint.npz"), about, arrays, compress=True)
    assert cause in refusal(uttt, *RESUME)


def write_ppo_run(make_data):
    with zipfile.ZipFile(FIXTURES / "run-v2-self/model.zip") as original:
        entries = {name: original.read(name) for name in original.namelist()}
    entries["data"] = make_data(json.loads(entries["data"]))
    Path("run").mkdir()
    with zipfile.ZipFile("run/model.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in entries.items():
            archive.writestr(name, data)


def with_settings(**changes):
    def make_data(data):
        data["uttt_run"]["settings"].update(changes)
        return json.dumps(data)

    return make_data


@pytest.mark.parametrize(
    ("make_data", "cause"),
    [
        (lambda _: "{}", "not made by uttt train"),
        (lambda data: json.dumps(data)[:500], "damaged model"),
        (lambda data: json.dumps(data) + " " * 60_000_000, "limit of 50 MB"),
        (with_settings(opponents=["bot.py:play"]), "name it again: --opponent bot.py:play"),
        (with_settings(opponents=["cpu"], kept={"cpu": "bot.py:play"}), "cpu is no model"),
    ],
)
def test_a_damaged_ppo_checkpoint(uttt, make_data, cause):
    write_ppo_run(make_data)
    assert cause in refusal(uttt, *RESUME)


def test_other_settings_than_the_runs_own(uttt):
    shutil.copytree(FIXTURES / "run-v2-finished", "run")
    assert "began with opening 4" in refusal(uttt, *RESUME, "--opening", 2)


def test_a_run_in_the_way_of_selfplay():
    shutil.copytree(FIXTURES / "run-v2-finished", "run")
    with pytest.raises(FileError, match="already holds a run"):
        selfplay("run", minutes=0.01)


def test_a_policys_file_that_is_missing(uttt):
    assert "net.py: cannot read" in uttt("train", "--out", "run", "--policy", "net.py:Net").error


def test_a_network_without_weights_to_train():
    with pytest.raises(AgentError, match="has no weights to train"):
        train("run", policy=torch.nn.Flatten())
    with pytest.raises(AgentError, match="no gradient reaches its logits; look for frozen weights"):
        train("run", policy=Plain().requires_grad_(False))


def test_a_finite_loss_whose_gradient_is_not():
    network = Plain()
    network.policy.bias.register_hook(lambda gradient: gradient * torch.nan)
    with pytest.raises(AgentError, match="gradient is not finite"):
        train("run", "klent", policy=network)
    assert not Path("run").exists()


@pytest.mark.usefixtures("quickly")
def test_a_users_own_error_in_a_ppo_step_is_not_called_divergence():
    def fail(_gradient):
        raise ValueError("mine")

    network = Plain()
    network.policy.bias.register_hook(fail)
    with pytest.raises(AgentError, match="cannot be trained: ValueError: mine"):
        train("run", policy=network)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("klent games=65536 plies=256", "lower games or plies"),
        ("klent games=65536 batch_size=500000", "lower batch_size or the network's size"),
        ("imitation batch_size=20000 channels=256", "lower batch_size or the network's size"),
        ("ppo n_envs=4096 batch_size=20000 channels=256", "lower batch_size or the network's size"),
        ("ppo n_envs=65536 n_steps=4096", "lower n_envs or n_steps"),
    ],
)
def test_a_size_that_cannot_fit_in_memory(uttt, monkeypatch, options, cause):
    monkeypatch.setattr("uttt_agents.training.preflight.memory.memory_limit", lambda: 2e9)
    shutil.copytree(FIXTURES / "run-v2-klent", "run")
    name, *sizes = options.split()
    command = "train", "--out", "run", "--overwrite", "--algorithm", name
    line = refusal(uttt, *command, *(f"--set={size}" for size in sizes))
    assert f"GB of memory, and there are 2.0; {cause}" in line


@pytest.fixture
def machine(monkeypatch):
    """Its memory, when no limit is in sight."""
    monkeypatch.setattr(memory, "_OWN_GROUPS", Path("cgroup"))
    monkeypatch.setattr(memory, "_GROUPS", Path("groups"))
    for name in "SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU":
        monkeypatch.delenv(name, raising=False)
    return memory.memory_limit()


@pytest.mark.parametrize(
    ("own", "file"),
    [
        ("0::/", "memory.max"),
        ("0::/slurm/job_7/step_0", "slurm/job_7/memory.max"),
        ("5:cpu:/\n4:memory:/slurm/job_7/step_0", "memory/slurm/job_7/memory.limit_in_bytes"),
        ("4:memory:/docker/abc", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_container_or_a_job_has_less_memory_than_its_machine(machine, own, file):
    Path("cgroup").write_text(own), Path("groups", file).parent.mkdir(parents=True)
    for text, limit in ("max\n", machine), ("1000\n", 1000), (f"{2 * machine}\n", machine):
        Path("groups", file).write_text(text)
        assert memory.memory_limit() == limit


@pytest.mark.parametrize(("name", "megabytes"), [("NODE", 100), ("CPU", 400)])
def test_slurm_names_a_jobs_memory(machine, monkeypatch, name, megabytes):
    (
        monkeypatch.setenv(f"SLURM_MEM_PER_{name}", "100"),
        monkeypatch.setenv("SLURM_CPUS_ON_NODE", "4"),
    )
    assert memory.memory_limit() == megabytes * 2**20
    monkeypatch.setenv(f"SLURM_MEM_PER_{name}", "0")  # which asks for all there is
    assert memory.memory_limit() == machine
