"""Defaults that fit the network and the budget, and the layout in which its convolutions run."""

import inspect
import json
import shutil
from pathlib import Path

import pytest

from support import FIXTURES, ROOT, settings_of_a_new_run
from uttt_agents import KlentHyperparameters, train
from uttt_env import UtttWarning

pytest.importorskip("sb3_contrib")
import torch
from torch import nn

import zoo
from uttt_agents.layers import Tactics
from uttt_agents.storage.checkpoints import Checkpoint
from uttt_agents.training import defaults
from uttt_agents.training.algorithms import ALGORITHMS
from uttt_agents.training.configuring import Request, resolve
from uttt_agents.training.hyperparameters import usual_values
from uttt_agents.training.inputs.own_network import count_flops
from uttt_agents.training.two_sided.accelerator import channels_last

pytestmark = [
    pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning"),
    pytest.mark.usefixtures("quickly"),
]
TEXTBOOK = f"{ROOT}/examples/textbook_resnet.py:ResNet"


def stored():
    settings = json.loads(Path("run/settings.json").read_text())["settings"]
    return settings["hyperparameters"] | {"opening": settings["opening"]}


@pytest.mark.parametrize("make", [zoo.Plain, zoo.scripted, zoo.traced, zoo.captured, zoo.compiled])
def test_the_cost_is_counted_however_the_network_is_written(make):
    products = 9 * 54 * 8 + 9 * 8 * 9 + 72
    assert count_flops(make(), "net") == 2 * products


def test_a_transformers_cost_is_counted():
    layer = nn.TransformerEncoderLayer(54, 2, 128, batch_first=True)
    network = nn.Sequential(nn.Flatten(), nn.Unflatten(1, (9, 54)), layer)
    assert count_flops(network, "net") >= 2 * 9 * (4 * 54 * 54 + 2 * 54 * 128)


@pytest.mark.parametrize("name", ["klent", "alphazero", "imitation", "ppo"])
def test_a_slow_network_gets_smaller_minibatches_than_a_fast_one(name):
    def batch_size(policy):
        short = {"n_steps": 2} if name == "ppo" else {"plies": 1}
        train("run", name, policy=policy, steps=1, overwrite=True, **short)
        return stored()["batch_size"]

    assert batch_size(TEXTBOOK) == 128 < batch_size(zoo.Plain)


def test_defaults_are_printed_and_stored_and_given_values_win(uttt):
    command = "train", "--algorithm", "klent", "--policy", TEXTBOOK, "--out", "run"
    told = uttt(*command, "--steps", 1, "--set", "games=7", "--opening", 4).err.splitlines()[0]
    assert told.startswith("Defaults that fit this run: batch_size=128 ")
    printed = {key: float(value) for key, value in (w.split("=") for w in told.split()[5:])}
    first = stored()
    usual = usual_values(KlentHyperparameters) | {"blocks": 1, "messages": 0}
    assert first == usual | printed | {"games": 7, "opening": 4}
    assert "Defaults" not in uttt(*command, "--resume", "--steps", 100).err
    assert stored() == first


def fitted(name="klent", **options):
    """What a run is given, which is stopped before it learns."""
    told = {}
    settings_of_a_new_run(name, on_defaults=told.update, **options)
    assert told.items() <= stored().items()
    return stored()


@pytest.mark.parametrize("name", ["klent", "alphazero", "imitation"])
def test_a_longer_run_gets_a_larger_network(name):
    runs = [fitted(name, minutes=minutes) for minutes in (2, 20, 120)]
    shapes = [(run["messages"], run["channels"], run["blocks"]) for run in runs]
    assert shapes == [(1, 32, 2), (1, 48, 3), (1, 64, 4)]


def test_the_budget_is_the_limit_that_comes_first_and_counts_the_workers():
    assert fitted(steps=10**8)["channels"] == 64
    assert fitted(steps=10**10)["channels"] == 128
    assert fitted(steps=10**8, minutes=1)["channels"] == 32
    assert fitted(steps=1000, minutes=60)["channels"] == 32
    assert [fitted(minutes=4, threads=threads)["channels"] for threads in (1, 2)] == [32, 48]


def test_a_size_that_was_given_or_stored_outlasts_any_budget():
    assert fitted(minutes=60, channels=8).items() >= {("channels", 8), ("blocks", 4)}
    began = fitted(minutes=1)
    train("run", resume=True, minutes=60, steps=1)
    assert stored() == began
    assert fitted(minutes=60, init=Path("run").rename("began"))["channels"] == 32
    released = fitted(minutes=60, init=FIXTURES / "run-v2-finished")
    assert (released["messages"], released["channels"], released["blocks"]) == (0, 8, 1)


def test_the_network_without_messages_and_released_runs_keep_their_defaults(uttt):
    train("run", "klent", steps=1, games=8, messages=0)
    plain = {"messages": 0, "blocks": 1, "batch_size": 1024, "td_lambda": 0.85, "weight_decay": 0}
    assert stored() == usual_values(KlentHyperparameters) | plain | {"games": 8, "opening": 4}
    shutil.rmtree("run")
    shutil.copytree(FIXTURES / "run-v2-valued", "run")
    shutil.copy(FIXTURES / "valued.py", "valued.py")
    released = stored()
    train("run", policy="valued.py:Valued", resume=True, steps=1)
    added = {"muon_rows": 100_000, "critic": 0, "critic_speed": 1, "messages": 0}
    assert stored() == released | added


class WithActionValues(zoo.Plain):
    def __init__(self):
        super().__init__()
        self.value = nn.Linear(72, 81)


@pytest.mark.parametrize(("given", "has_critic"), [({}, True), ({"critic": 0}, False)])
def test_a_critic_helps_a_network_with_action_values_unless_it_is_refused(given, has_critic):
    network = zoo.seeded(WithActionValues)
    before = network.value.weight.clone()
    train("run", "klent", policy=network, steps=1, games=4, **given)
    train("run", policy=network, resume=True, steps=100)
    arrays = Checkpoint.read(Path("run/checkpoint.npz")).arrays
    assert ("critic.board.weight" in arrays) == has_critic
    assert stored()["value_weight"] == (1 if has_critic else 64)
    assert not torch.equal(before, network.value.weight)


def test_weights_from_a_file_get_the_fine_tuning_rate():
    torch.save(resolve(Request(policy=TEXTBOOK))[1].network.state_dict(), "weights.pt")
    train("run", "klent", policy=f"{TEXTBOOK}:weights.pt", steps=1, games=4)
    assert (stored()["learning_rate"], stored()["weight_decay"]) == (0.002, 0)
    assert stored()["plies"] == 64


def orthogonal():
    network = zoo.Normalised()
    for layer in network.boards, network.policy, network.value:
        nn.init.orthogonal_(layer.weight, 2), nn.init.constant_(layer.bias, 0.5)
    return network


@pytest.mark.parametrize("make", [zoo.Plain, zoo.lazy, zoo.scripted, orthogonal])
def test_a_new_module_gets_the_full_learning_rate(make):
    assert fitted(policy=zoo.seeded(make))["learning_rate"] == 0.02


@pytest.mark.parametrize("make", [zoo.Plain, zoo.Normalised])
def test_a_trained_module_gets_the_same_defaults_as_its_file(make):
    network = zoo.seeded(make)
    train("taught", "imitation", policy=network, steps=4000, batch_size=64)
    torch.save(network.state_dict(), "weights.pt")
    from_file = fitted(policy=f"{ROOT}/tests/zoo.py:{make.__name__}:weights.pt")
    assert fitted(policy=network) == from_file
    assert from_file["learning_rate"] == 0.002


def strong():
    """Its weights show no training, but its play does."""
    network = nn.Sequential(Tactics(), nn.Conv2d(Tactics.planes, 1, 1, bias=False), nn.Flatten())
    nn.init.zeros_(network[1].weight)
    network[1].weight.data[0, [20, 18], 0, 0] = torch.tensor([5.0, -5.0])
    return network


def test_a_strong_network_gets_the_fine_tuning_rate():
    with pytest.warns(
        UtttWarning, match="looks trained, so it is fine-tuned at learning_rate=0.002"
    ):
        assert fitted(policy=strong())["learning_rate"] == 0.002


@pytest.mark.parametrize("name", ["ppo", "klent", "alphazero", "imitation"])
def test_the_options_in_that_warning_give_the_defaults_of_a_new_network(uttt, name):
    Path("net.py").write_text(f"""
import runpy
New = runpy.run_path({TEXTBOOK.removesuffix(":ResNet")!r})["ResNet"]
def Scaled():
    network = New()
    next(each for each in network.modules() if hasattr(each, "running_mean")).weight.data[0] = 2
    return network
""")

    def shown(policy, *more):
        outcome = uttt("train", "--algorithm", name, "--policy", policy, "--show-settings", *more)
        return outcome.out.replace(policy, ""), outcome.err.splitlines()

    fine_tuning, (warning,) = shown("net.py:Scaled")
    overruled = shown("net.py:Scaled", *warning.partition(", pass ")[2].split())
    assert overruled == shown("net.py:New") == (overruled[0], []) != (fine_tuning, [])


def test_presets_name_only_traits_that_exist():
    """A misspelt trait would switch its preset off in silence."""
    named = {trait for name in defaults.PRESETS for trait in name.split(", ")} - {*ALGORITHMS}
    assert [each for each in named if f'"{each}"' not in inspect.getsource(defaults._traits)] == []


class Viewing(nn.Module):
    def __init__(self, viewed_channels):
        super().__init__()
        self.wide, self.last = nn.Conv2d(6, 16, 3, padding=1), nn.Conv2d(16, viewed_channels, 1)

    def forward(self, planes):
        self.features = self.wide(planes)
        return self.last(self.features).view(len(planes), -1)[:, :81]


@pytest.mark.parametrize(("viewed_channels", "is_turned"), [(2, True), (16, False)])
def test_channels_last_is_used_where_it_can_be_and_changes_nothing(viewed_channels, is_turned):
    network, planes = Viewing(viewed_channels), torch.rand(5, 6, 9, 9)
    with channels_last(network):
        outputs = network(planes)
    assert network.features.is_contiguous(memory_format=torch.channels_last) == is_turned
    torch.testing.assert_close(outputs, network(planes))
    assert network.features.is_contiguous()


@pytest.mark.parametrize("name", ["ppo", "klent"])
@pytest.mark.parametrize(
    ("workers", "minutes", "sizes"),
    [
        (1, 1, (32, 512)),
        (4, 1, (32, 256)),
        (4, 10, (48, 512)),
        (8, 1, (48, 256)),
        (16, 1, (48, 128)),
        (64, 1, (64, 128)),
        (8, 60, (64, 512)),
        (16, 60, (96, 256)),
        (64, 600, (128, 256)),
    ],
)
def test_network_games_and_batch_follow_the_whole_budget(name, workers, minutes, sizes):
    values = resolve(Request(algorithm=name, threads=workers, minutes=minutes))[0].hyperparameters
    games = values.n_envs if name == "ppo" else values.games
    assert (values.channels, values.batch_size, games) == (*sizes, sizes[1])


@pytest.mark.long
def test_batchnorm_has_one_set_of_statistics_under_two_workers():
    network = zoo.seeded(zoo.Normalised)
    train("run", "klent", policy=network, threads=2, steps=1280, games=8, batch_size=64)
    assert network.norm.num_batches_tracked == 10  # steps, each of two minibatches
