"""A user's network learns the same however it is written, or is refused before any work is lost."""

import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

from linear import batch
from support import FIXTURES, contents
from uttt_agents import make_agent, train
from uttt_env import AgentError

pytest.importorskip("sb3_contrib")
import torch

import zoo
from uttt_agents.training.two_sided.samples import Samples, losses
from zoo import Assigning, Normalised, Plain, seeded

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")

SMALL = {
    "klent": {"algorithm": "klent", "games": 16, "batch_size": 64, "steps": 256},
    "ppo": {"opponent": "self", "n_envs": 8, "batch_size": 64, "steps": 256},
}


def opinion(network):
    return np.column_stack(make_agent(network).opinion(batch()))


def trained(make, name, **options):
    network = seeded(make)
    train("run", policy=network, overwrite=True, **SMALL[name] | options)
    return network


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize("name", SMALL)
def test_each_form_learns_what_the_plain_one_learns(name):
    expected = opinion(trained(Plain, name))
    assert abs(expected - opinion(seeded(Plain))).max() > 0.01
    for make in set(zoo.SAME) - {zoo.Named, zoo.weight_normed, zoo.captured}:
        assert abs(opinion(trained(make, name)) - expected).max() < 1e-3, make.__name__


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize(
    ("make", "threads"),
    [
        *((make, 1) for make in (zoo.Named, zoo.captured, zoo.scripted)),
        *(pytest.param(make, 2, marks=pytest.mark.long) for make in (zoo.weight_normed, zoo.lazy)),
    ],
)
def test_every_weight_learns_and_resumes(make, threads, name):
    network = seeded(make)
    train("run", policy=network, threads=threads, **SMALL[name])
    untrained, resumed = seeded(make), seeded(make)
    torch.manual_seed(0), opinion(untrained)  # as the run fills lazy layers
    for key, weights in untrained.named_parameters():
        assert not torch.equal(weights, network.state_dict()[key]), key
    train("run", policy=resumed, resume=True)
    np.testing.assert_array_equal(opinion(resumed), opinion(network))


@pytest.mark.usefixtures("quickly")
def test_channels_last_resumes_as_the_plain_one_does():
    def resumed(make):
        network = trained(make, "klent")
        train("run", policy=network, resume=True, steps=512)
        return opinion(network)

    def with_a_narrow_layer():
        """Adam steps it, where Muon steps the wider ones."""
        network = Plain()
        narrow = torch.nn.Conv2d(6, 2, 3, stride=3)
        network.boards = torch.nn.Sequential(narrow, torch.nn.Conv2d(2, 8, 1))
        return network

    turned = resumed(lambda: with_a_narrow_layer().to(memory_format=torch.channels_last))
    assert abs(turned - resumed(with_a_narrow_layer)).max() < 1e-3


@pytest.mark.usefixtures("quickly")
def test_a_module_that_cannot_be_copied_learns_by_self_play():
    def locked():
        network = Plain()
        network.lock = threading.Lock()
        return network

    assert abs(opinion(trained(locked, "klent")) - opinion(seeded(Plain))).max() > 0.01
    train("by-two", policy=locked, threads=2, **SMALL["klent"])  # each worker makes its own
    with np.load("by-two/checkpoint.npz") as arrays:
        assert arrays["adam.0.step"] == 2


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize(
    ("name", "options"),
    [("ppo", {"n_envs": 3, "n_steps": 3}), ("klent", {"games": 1, "plies": 3})],
)
def test_no_minibatch_holds_a_single_sample(name, options):
    network = trained(Normalised, name, batch_size=2, steps=18, **options)
    assert np.isfinite(opinion(network)).all()


@pytest.mark.usefixtures("quickly")
def test_klent_trains_the_networks_own_value():
    def sure_to_win():
        network = Plain()
        torch.nn.init.constant_(network.value.bias, 1.5)
        return network

    before, after = opinion(seeded(sure_to_win)), opinion(trained(sure_to_win, "klent", steps=4000))
    assert before[:, -1].mean() > 0.8
    assert abs(after[:, -1].mean()) < 0.3


def test_the_networks_own_value_is_fitted_to_the_positions_return():
    planes = torch.tensor(batch().observe()[0])
    returns, zeros = torch.linspace(-1, 1, 50), torch.zeros(50, 81)
    samples = Samples(planes, zeros, torch.zeros(50, dtype=int), -returns, returns)

    def loss(value):
        q = zeros - returns[:, None]
        return losses(samples, zeros, q, value[:, None])[1].item()

    assert (loss(returns), loss(returns + 0.5)) == (0, pytest.approx(0.25))


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize("name", SMALL)
def test_the_dry_run_changes_no_result(name, monkeypatch):
    class Counting(Normalised):
        def __init__(self):
            super().__init__()
            self.calls = 0

        def forward(self, planes):
            self.calls += self.training
            return super().forward(planes * (1 + self.calls / 100))

    after_a_dry_run = trained(Counting, name).state_dict()
    monkeypatch.setattr("uttt_agents.training.workers.dry_run", lambda *_: None)
    torch.testing.assert_close(
        trained(Counting, name).state_dict(), after_a_dry_run, rtol=0, atol=0
    )


@pytest.mark.usefixtures("evaluate_once")
@pytest.mark.parametrize("threads", [1, pytest.param(2, marks=pytest.mark.long)])
def test_a_module_that_assigns_to_its_state_is_saved_as_it_trained(threads):
    network = trained(Assigning, "klent", threads=threads, steps=4000)
    assert (network.mean.sum() > 10, network.updates > 1) == (True, True)
    assert abs(network.policy.weight - seeded(Assigning).policy.weight).max() > 0.05
    with np.load("run/checkpoint.npz") as arrays:
        np.testing.assert_array_equal(arrays["network.mean"], network.mean)
    assert abs(opinion("run") - opinion(network)).max() < 1e-4


FAULTY = """
import torch
class Net(torch.nn.Linear):
    def __init__(self):
        super().__init__(486, 81)
    def forward(self, planes):
        logits = super().forward(planes.flatten(1))
        {}
        return logits
"""


@pytest.mark.parametrize(
    ("line", "name", "cause", "has_traceback"),
    [
        ("if self.training: 1 / 0", "ppo", "cannot be trained: ZeroDivisionError", True),
        ("if self.training: logits.view(7)", "klent", "cannot be trained: agent", True),
        ("if self.training: logits = logits * torch.nan", "ppo", "not finite", False),
        ("if self.training: logits = logits * torch.nan", "klent", "not finite", False),
        ("logits = logits.sigmoid().mul_(2)", "klent", "modified by an inplace", False),
        ("logits = logits.detach()", "klent", "no gradient reaches", False),
        ("if logits.sum() > 0: logits = -logits", "klent", "branches on its data", True),
        ("logits = torch.nn.functional.dropout(logits)", "ppo", "F.dropout", False),
    ],
)
def test_a_faulty_network_leaves_the_old_run_as_it_was(uttt, line, name, cause, has_traceback):
    shutil.copytree(FIXTURES / "run-v2-finished", "run")
    Path("net.py").write_text(FAULTY.format(line))
    options = "--algorithm", name, "--policy", "net.py:Net", "--steps", 1
    outcome = uttt("train", "--out", "run", "--overwrite", *options)
    *trace, last = outcome.err.splitlines()
    assert (outcome.status, last.startswith("error: "), cause in last) == (1, True, True), last
    assert any('net.py", line 8' in each for each in trace) == has_traceback
    assert "site-packages" not in outcome.err
    assert contents("run") == contents(FIXTURES / "run-v2-finished")


@pytest.mark.usefixtures("quickly")
def test_a_module_that_cannot_be_saved_is_refused_and_left_as_it_was():
    class Noting(Normalised):
        def get_extra_state(self):
            return {"note": "no tensor"}

    network = seeded(Noting).eval()
    with pytest.raises(AgentError, match="cannot be saved"):
        train("run", policy=network, **SMALL["klent"])
    np.testing.assert_array_equal(opinion(network), opinion(seeded(Noting)))
    assert (network.training, Path("run").exists()) == (False, False)
