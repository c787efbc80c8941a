"""`FILE.py:NAME:WEIGHTS`, with weights as people save them."""

import argparse
import os
import pickle
import shutil
import sys
from collections import defaultdict, deque
from pathlib import Path

import numpy as np
import pytest

from linear import batch
from platforms import needs_rust
from support import ROOT
from uttt_agents import make_agent, train

pytest.importorskip("sb3_contrib")
import torch

import zoo

NAME = "zoo.py:Normalised:weights.pt"
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


@pytest.fixture
def network(_in_an_empty_folder):
    shutil.copy(ROOT / "tests/zoo.py", "zoo.py")
    network = zoo.Normalised()
    network(torch.rand(4, 6, 9, 9))  # which moves BatchNorm's statistics
    return network


def assert_plays(agent, network):
    ours, theirs = (np.column_stack(make_agent(a).opinion(batch())) for a in (agent, network))
    assert abs(ours - theirs).max() < 1e-5


def prefixed(prefix, weights):
    return {prefix + key: each for key, each in weights.items()}


def stepped_optimizer():
    weight = torch.ones(1, requires_grad=True)
    optimizer = torch.optim.Adam([weight])
    weight.sum().backward()
    optimizer.step()
    return optimizer


@pytest.mark.parametrize(
    "pack",
    [
        lambda weights: weights,
        lambda weights: prefixed("module.", weights),
        lambda weights: prefixed("_orig_mod.module.", weights),
        lambda weights: {"epoch": 3, "state_dict": prefixed("model.", weights)},
        lambda weights: {"loss": torch.tensor(1.0), "optimizer": {"state": {}}, "net": weights},
        lambda weights: {"critic": {"bias": torch.zeros(1)}, "agent": {"actor": weights}},
        lambda weights: {"model": weights, "best": np.float64(1), "args": argparse.Namespace(a=1)},
        lambda weights: {"model": weights, "history": np.zeros(3), "out": Path("runs")},
        lambda weights: {"model": weights, "replay": deque([(np.zeros(2), 1), (2, 3)], maxlen=9)},
        lambda weights: defaultdict(list, model=weights, scores=deque([0.5])),
        lambda weights: {"model": weights, "optimizer": stepped_optimizer()},
        lambda weights: (weights, stepped_optimizer().state_dict()),
        lambda weights: [3, stepped_optimizer().state_dict(), {"net": weights}],
    ],
)
def test_weights_are_found(network, pack):
    torch.save(pack(network.state_dict()), "weights.pt")
    assert_plays(NAME, network)


@pytest.mark.parametrize("name", ["zoo.py:Normalised", "averaged.py:make"])
@pytest.mark.parametrize("is_averaged", [False, True])
def test_an_averaged_model_on_either_side(network, name, is_averaged):
    Path("averaged.py").write_text(
        "import zoo\nfrom torch.optim.swa_utils import AveragedModel\n"
        "def make(): return AveragedModel(zoo.Normalised())"
    )
    saved = torch.optim.swa_utils.AveragedModel(network) if is_averaged else network
    torch.save(saved.state_dict(), "weights.pt")
    assert_plays(f"{name}:weights.pt", network)


@needs_rust
def test_safetensors(uttt, network, monkeypatch):
    from safetensors.torch import save_file

    save_file(network.state_dict(), "weights.safetensors")
    assert_plays(name := "zoo.py:Normalised:weights.safetensors", network)
    assert "FILE.py:NAME:weights.safetensors" in uttt("eval", "weights.safetensors").error
    Path("weights.safetensors").write_bytes(b"cut")
    assert "damaged" in uttt("eval", name).error
    monkeypatch.setitem(sys.modules, "safetensors", None)
    assert "safetensors is not installed; in the uttt-env folder run" in uttt("eval", name).error


@pytest.mark.parametrize("prefix", ["", "module.", "model.module."])
def test_the_weights_of_a_model_fit_a_wrapper_around_it(network, prefix):
    Path("wrapper.py").write_text(
        "import zoo\nfrom torch.nn import Identity, Sequential\n"
        "def make(): return Sequential(Identity(), Sequential(zoo.Normalised()))"
    )
    torch.save(prefixed(prefix, network.state_dict()), "weights.pt")
    assert_plays("wrapper.py:make:weights.pt", network)


def test_the_format_before_torch_1_6(network):
    torch.save(network.state_dict(), "weights.pt", _use_new_zipfile_serialization=False)
    assert_plays(NAME, network)


@pytest.mark.parametrize("form", ["data_parallel", "compiled", "scripted", "lazy"])
def test_a_network_in_another_form(network, form):
    plain = zoo.Plain()
    torch.save(plain.state_dict(), "a b.pth")
    assert_plays(f"zoo.py:{form}:a b.pth", plain)


def test_of_two_that_fit_one_has_to_be_named(uttt, network):
    other = zoo.Normalised()
    both = {"target_net": other.state_dict(), "agent": {"model": network.state_dict()}}
    torch.save(both, "weights.pt")
    assert "name those that you mean, as in weights.pt:target_net" in uttt("eval", NAME).error
    assert_plays(f"{NAME}:target_net", other)
    assert_plays(pickle.loads(pickle.dumps(make_agent(f"{NAME}:agent/model"))), network)
    assert "no state_dict under 'ema', but under ['target_net'" in uttt("eval", f"{NAME}:ema").error
    series = uttt("rate", "zoo.py:Normalised:w*.pt:target_net", "--games", 2, "--json").json
    assert f"{NAME}:target_net" in str(series)


def test_two_equal_state_dicts_need_no_key(network):
    torch.save({"last": network.state_dict(), "best": network.state_dict()}, "weights.pt")
    assert_plays(NAME, network)


def test_a_pickled_agent_finds_its_weights_from_any_folder(network):
    torch.save(network.state_dict(), "weights.pt")
    stored = pickle.dumps(make_agent(NAME))
    os.chdir("..")
    assert_plays(pickle.loads(stored), network)
    assert pickle.loads(stored).name == NAME


def test_training_starts_from_a_files_weights(network):
    torch.save(network.state_dict(), "weights.pt")

    def stop(_share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("run", "klent", policy=NAME, on_progress=stop)
    assert_plays("run", network)


def test_a_tournament_notices_other_weights(uttt, network):
    command = "tournament", NAME, "cpu", "--games", 2, "--out", "event"
    torch.save(network.state_dict(), "weights.pt")
    assert uttt(*command).status == 0
    torch.save(zoo.Normalised().state_dict(), "weights.pt")
    assert "began with models" in uttt(*command, "--resume").error


def test_a_pattern_of_weights_is_a_series(uttt, network):
    for step in 10, 9:
        torch.save(network.state_dict(), f"step-{step}.pt")
    series = uttt("rate", "legal:zoo.py:Normalised:step-*.pt", "--games", 2, "--json").json[
        "series"
    ]
    assert [each["agent"] for each in series] == [
        f"legal:zoo.py:Normalised:step-{step}.pt" for step in (9, 10)
    ]


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


def test_nothing_in_the_file_is_run(uttt, network):
    torch.save({"model": network.state_dict(), "note": Trap()}, "weights.pt")
    assert_plays(NAME, network)
    Path("weights.pt").write_bytes(pickle.dumps(Trap(), 2))
    assert "holds more than weights" in uttt("eval", NAME).error
    assert not Path("sprung").exists()


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda net, path: torch.save(net, path), "pickled module"),
        (lambda net, path: torch.save({"model": net}, path), "torch.save(model.state_dict(), "),
        (lambda net, path: torch.jit.script(zoo.Plain()).save(path), "torch.save(model.state_dict"),
        (lambda net, path: torch.save([1, 2], path), "holds no state_dict"),
        (lambda net, path: Path(path).write_bytes(b""), "damaged"),
        (lambda net, path: None, "weights.pt: cannot read"),
        (
            lambda net, path: torch.save(torch.nn.Linear(2, 2).state_dict(), path),
            "the file lacks boards.weight; the network lacks weight; the file lacks boards.bias",
        ),
        (
            lambda net, path: torch.save(net.state_dict() | {"value.bias": torch.zeros(2)}, path),
            "do not fit the network: value.bias is (2,), not (1,)",
        ),
    ],
)
def test_what_cannot_be_loaded(uttt, network, save, cause):
    save(network, "weights.pt")
    assert cause in uttt("eval", NAME).error


@pytest.mark.parametrize("weights", ["run", "run/checkpoint.npz", "run/model.onnx"])
def test_a_runs_folder_is_refused_as_weights(uttt, network, weights):
    Path("run").mkdir()
    np.savez("run/checkpoint.npz")
    Path("run/model.onnx").touch()
    assert "plays by its name alone" in uttt("eval", f"zoo.py:Normalised:{weights}").error


def test_weights_without_a_network_get_the_full_name_as_advice(uttt):
    Path("bot.py").write_text("def play(observation, mask): ...")
    assert "FILE.py:NAME:weights.pt" in uttt("eval", "weights.pt").error
    assert "takes no weights" in uttt("eval", "bot.py:play:weights.pt").error
