import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from support import ROOT, random_game
from uttt_agents import KlentHyperparameters, evaluate, make_agent, train
from uttt_agents.storage.run_files import read_progress
from uttt_env import Batch, Game, Games, transform_masks, transform_observations

pytest.importorskip("sb3_contrib")
import torch

from uttt_agents.networks import patterns
from uttt_agents.networks.move_network import MoveNetwork
from uttt_agents.networks.patterns import edge_weights
from uttt_agents.training.two_sided.samples import lambda_returns

KLENT = "train", "--algorithm", "klent", "--out", "run"
SMALL = {"games": 32, "batch_size": 64}


def weights(folder):
    with np.load(f"{folder}/checkpoint.npz", allow_pickle=False) as arrays:
        return {name: arrays[name] for name in arrays if name != "about"}


@pytest.mark.usefixtures("evaluate_once")
@pytest.mark.long
def test_klent_learns_in_both_seats_and_writes_all_its_files(uttt):
    options = "--steps", 120_000, "--threads", 2, "--set", "games=256", "--set", "batch_size=256"
    assert uttt(*KLENT, *options, "--rules", "super").status == 0
    names = "checkpoint.npz learning-curve.png model.onnx progress.csv settings.json"
    assert sorted(path.name for path in Path("run").iterdir()) == [
        *names.split(),
        "snapshots",
        "tensorboard",
    ]
    stored = json.loads(Path("run/settings.json").read_text())["klent"]
    assert stored.keys() == vars(KlentHyperparameters()).keys()
    assert (stored["games"], stored["batch_size"], stored["messages"]) == (256, 256, 1)
    for seat in "XO":
        result = evaluate("run", "random", 300, seat=seat)
        assert (result.rules, result.interval[0] > 0.8) == ("super", True)
    last = read_progress(Path("run"))[-1]
    assert last["low of exam"] < last["exam"] < last["high of exam"]


@pytest.mark.usefixtures("quickly")
def test_a_seeded_run_on_one_thread_is_reproducible_and_resumes():
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        train(name, "klent", steps=1000, seed=seed, **SMALL)
    np.testing.assert_equal(weights("a"), weights("b"))
    assert not np.array_equal(*(weights(name)["network.board.weight"] for name in "ac"))
    assert [row["steps"] for row in train("a", steps=1200, resume=True).history] == [1024, 1216]
    assert weights("a")["adam.0.step"] == 19


def test_returns_flip_their_sign_with_every_ply():
    rewards, values = torch.tensor([[0, 0, 1, 0], [0.2, 0.4, 0.9, -0.5]])[..., None]
    returns = lambda_returns(rewards, rewards != 0, values, 0.75)
    second = -(0.25 * 0.4 + 0.75 * 1)
    assert returns.flatten().tolist() == pytest.approx([-(0.05 + 0.75 * second), second, 1, 0.5])


def test_edges_lead_from_the_cells_that_they_name():
    own, other = 0b000_000_011, 0b000_010_000  # X X . / . O . / . . .
    (pattern,) = np.flatnonzero((own == patterns.OWN) & (other == patterns.OTHER))
    cells = [np.flatnonzero(kind).tolist() for kind in edge_weights()[pattern]]
    assert cells == [[2, 3, 5, 6, 7, 8], [2], [], [3, 6], [2, 3, 5, 6]]
    assert not edge_weights()[patterns.DRAWN_BOARD :].any()


@pytest.mark.parametrize("messages", [False, True])
def test_the_network_treats_all_symmetries_alike(messages):
    network, turns = MoveNetwork(blocks=2, messages=messages), np.arange(8)
    for game in random_game(0).history()[:-1:7]:
        planes = transform_observations(Games.of([game] * 8).observe("box")[0], turns)
        for output in network(torch.tensor(planes)):
            first = np.tile(output[0].detach().numpy(), (8, 1))
            assert output.detach().numpy() == pytest.approx(transform_masks(first, turns), abs=1e-5)


@pytest.mark.parametrize("name", ["klent", "ppo"])
@pytest.mark.usefixtures("evaluate_once")
@pytest.mark.long
def test_the_users_own_network_under_both_algorithms(uttt, name):
    shutil.copy(ROOT / "examples/my_network.py", "net.py")
    command, policy = ("train", "--out", "run"), ("--policy", "net.py:Net")
    more = ("--opponent", "self") if name == "ppo" else ()
    assert uttt(*command, *policy, *more, "--algorithm", name, "--steps", 1).status == 0
    assert "name it again: --policy net.py:Net" in uttt(*command, "--resume").error
    before = make_agent("run").opinion(Batch.of(Game())).probabilities
    assert uttt(*command, *policy, "--resume", "--steps", 16_000).status == 0
    Path("net.py").unlink()
    assert evaluate("run", "random", 20).illegal_moves == 0
    assert abs(make_agent("run").opinion(Batch.of(Game())).probabilities - before).max() > 1e-5


@pytest.mark.parametrize("name", ["klent", pytest.param("ppo", marks=pytest.mark.long)])
@pytest.mark.usefixtures("quickly")
def test_the_users_own_network_learns(name):
    class Liking(torch.nn.Module):
        """The same liking for each of the nine cells in every board, which is quickly learned."""

        def __init__(self):
            super().__init__()
            self.cells = torch.nn.Conv2d(6, 2 * 9, 3, stride=3)

        def forward(self, planes):
            return torch.nn.functional.pixel_shuffle(self.cells(planes), 3).flatten(2).unbind(1)

    torch.manual_seed(0)  # or its first weights would depend on the tests that ran before
    network, tuning = Liking(), {"learning_rate": 0.01} if name == "ppo" else {}
    train("run", name, steps=150_000, policy=network, batch_size=256, **tuning)
    assert evaluate(network, "random").interval[0] > 0.6


@pytest.mark.usefixtures("quickly")
def test_a_module_with_logits_alone_is_trained_in_place():
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(486, 81))
    before = module[1].weight.clone()
    train("run", "klent", steps=500, policy=module, **SMALL)
    assert not torch.equal(before, module[1].weight)
    assert np.array_equal(weights("run")["network.1.weight"], module[1].weight.detach())
    assert "critic.board.weight" in weights("run")


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize("name", ["klent", "ppo"])
def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(uttt, name):
    source = """
import torch
class Net(torch.nn.Linear):
    def __init__(self):
        super().__init__(486, 81)
        self.register_buffer("calls", torch.tensor(0))
    def forward(self, planes):
        scores = super().forward(planes.flatten(1))
        self.calls += self.training
        return scores, scores * (torch.nan if self.training and self.calls > 5 else 1)
"""
    Path("net.py").write_text(source)
    outcome = uttt("train", "--out", "run", "--algorithm", name, "--policy", "net.py:Net")
    (line,) = (line for line in outcome.err.splitlines() if not line.startswith("Defaults"))
    assert outcome.status != 0
    assert "stopped being finite" in line
    assert len(list(Path("run").glob("checkpoint.*"))) == 1
    if name == "klent":
        assert all(np.isfinite(array).all() for array in weights("run").values())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--set gamma=1", "unknown klent setting 'gamma'; choose from learning_rate"),
        ("--set alpha=-1", "alpha must be from 0.0001 to 100"),
        ("--set games=1.5", "games must be an integer"),
        ("--set beta=high", "beta must be from"),
        ("--set beta", "NAME=VALUE"),
        ("--opponent cpu", "--opponent does not apply"),
        ("--policy mlp", "choose from board, or give FILE.py:NAME"),
        ("--policy net.py:narrow", "must return logits (n, 81)"),
        ("--policy net.py:play", "no torch module"),
        ("--policy net.py:narrow --set channels=8", "built-in network"),
        ("--algorithm dqn", "ppo, klent"),
    ],
)
def test_bad_settings_are_refused_before_the_folder_is_touched(uttt, options, cause):
    source = "from torch import nn\nnarrow = nn.Sequential(nn.Flatten(), nn.Linear(486, 80))\n"
    Path("net.py").write_text(source + "def play(observation, mask): ...")
    assert cause in uttt(*KLENT, *options.split()).error
    assert not Path("run").exists()


def test_ppos_hyperparameters_are_used_stored_and_listed(uttt):
    from sb3_contrib import MaskablePPO

    settings = "--set", "n_envs=8", "--set", "batch_size=64", "--set", "ent_coef=0.5"
    uttt("train", "--out", "run", "--steps", 1, "--policy", "mlp", *settings)
    model, stored = (
        MaskablePPO.load("run/model.zip"),
        json.loads(Path("run/settings.json").read_text()),
    )
    assert (model.num_timesteps, model.ent_coef, stored["ppo"]["learning_rate"]) == (128, 0.5, 2e-3)
    assert (
        "began with ent_coef 0.5"
        in uttt("train", "--out", "run", "--resume", "--set", "ent_coef=0").error
    )
    shown = uttt("train", "--out", "run", "--resume", "--show-settings").out
    assert all(f" {name}={value:g} " in shown for name, value in stored["ppo"].items())
