"""A run's folder plays the weights of its checkpoint, however the run ended, or says otherwise."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from linear import batch
from platforms import Command
from support import FIXTURES, wait_until
from uttt_agents import make_agent, train
from uttt_env import AgentError, UtttWarning

pytest.importorskip("sb3_contrib")
import torch

import zoo
from uttt_agents.exporting.onnx_export import Convertible, Exporter
from uttt_agents.networks.move_network import MoveNetwork

SMALL = {"games": 16, "batch_size": 64}
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


def assert_plays(agent, network):
    ours, theirs = (np.column_stack(make_agent(a).opinion(batch())) for a in (agent, network))
    assert abs(ours - theirs).max() < 1e-4
    assert make_agent(agent).caveats == []


def checkpointed():
    stored = json.loads(Path("run/settings.json").read_text())["klent"]
    with np.load("run/checkpoint.npz") as arrays:
        network = MoveNetwork(*(stored[name] for name in ("channels", "blocks", "messages")))
        weights = {name: torch.tensor(arrays[f"network.{name}"]) for name in network.state_dict()}
    network.load_state_dict(weights)
    return network


def stop_at(calls):
    left = iter(range(calls))

    def on_progress(_share):
        if next(left, None) is None:
            raise KeyboardInterrupt

    return on_progress


@pytest.fixture
def conversions(monkeypatch):
    calls, convert = [], Convertible.convert
    monkeypatch.setattr(Convertible, "convert", lambda *given: calls.append(1) or convert(*given))
    return calls


def test_a_finished_run_that_goes_on_and_is_terminated():
    shutil.copytree(FIXTURES / "run-v2-finished", "run")
    before = make_agent("run").opinion(batch()).probabilities
    rows = Path("run/progress.csv").read_text()
    with Command("train", "--out", "run", "--resume", "--steps", 40_000) as process:
        wait_until(lambda: Path("run/progress.csv").read_text() != rows)
        process.stop("SIGTERM")
        process.communicate()
    assert process.returncode == 130
    assert_plays("run", checkpointed())
    assert abs(make_agent("run").opinion(batch()).probabilities - before).max() > 0.01


@pytest.mark.parametrize("calls", [0, 5])
def test_a_first_run_that_is_interrupted(calls, conversions):
    with pytest.raises(KeyboardInterrupt):
        train("run", "klent", steps=10**6, on_progress=stop_at(calls), **SMALL)
    assert_plays("run", checkpointed())
    assert len(conversions) == 1


def test_an_interrupted_ppo_run_on_the_users_network(conversions):
    network = zoo.Normalised()
    with pytest.raises(KeyboardInterrupt):
        train("run", policy=network, n_envs=4, batch_size=32, on_progress=stop_at(3))
    assert_plays("run", network)
    assert len(conversions) == 1


def test_the_folder_is_up_to_date_at_every_checkpoint_and_written_once(monkeypatch):
    written, replace = [], Path.replace
    monkeypatch.setattr(Path, "replace", lambda old, new: written.append(old) or replace(old, new))
    monkeypatch.setattr("uttt_agents.training.loop._EVALUATIONS", 2)
    train("run", "klent", steps=256, on_row=lambda _: assert_plays("run", checkpointed()), **SMALL)
    names = [path.name.split(".")[1] for path in written if path.suffix == ".partial"]
    saves = [name for name in names if name in ("settings", "model", "checkpoint")]
    assert saves == ["settings", *["model", "checkpoint"] * 3]


def test_a_later_export_that_fails_warns_and_loses_no_work(monkeypatch):
    write = Exporter.write

    def write_only_at_first(exporter, path, steps):
        if steps:
            raise AgentError("no export")
        write(exporter, path, steps)

    monkeypatch.setattr(Exporter, "write", write_only_at_first)
    monkeypatch.setattr("uttt_agents.training.loop._EVALUATIONS", 2)
    with pytest.warns(UtttWarning, match="the run goes on"), pytest.raises(AgentError):
        train("run", "klent", steps=256, **SMALL)
    assert "earlier weights than its checkpoint of step 256" in make_agent("run").caveats[0]
    Path("run/checkpoint.npz").write_bytes(b"damaged")
    assert make_agent("run").caveats == []


def scaled():
    """With a number that is no buffer, and so is a constant to the exporter."""
    network = zoo.Plain()
    network.scale = 1.0
    network.policy.register_forward_hook(lambda _layer, _input, output: output * network.scale)
    return network


@pytest.mark.parametrize(
    ("make", "count"), [(zoo.scripted, 1), (zoo.weight_normed, 1), (scaled, 2)]
)
def test_later_exports_only_exchange_the_weights(make, count, conversions):
    network = make()
    exporter = Exporter(make_agent(network), None)
    exporter.write(Path("net.onnx"))
    network.scale = 3.0
    for weights in network.parameters():
        weights.data *= 2
    exporter.write(Path("net.onnx"))
    assert_plays("net.onnx", network)
    assert len(conversions) == count
