"""`--device cuda`, on the stand-in of fake_cuda.py, and with `pytest --gpu` on a real card."""

import random
from pathlib import Path

import numpy as np
import pytest

from uttt_agents import evaluate, train
from uttt_env import DivergedError, UtttWarning

pytest.importorskip("sb3_contrib")
import torch
from torch import nn

import zoo
from fake_cuda import Graph, use_a_fake_gpu
from uttt_agents.layers import BoardNetwork
from uttt_agents.loading.stored_weights import StoredWeights
from uttt_agents.training.configuring import Request, resolve
from uttt_agents.training.preflight.memory import _kept_for_gradients

pytestmark = pytest.mark.filterwarnings("error::uttt_env.UtttWarning", "ignore::FutureWarning")
SMALL = {"games": 8, "plies": 4, "batch_size": 16, "steps": 128, "device": "cuda"}
needs_a_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU and --gpu")


def weights(folder="run"):
    return {name: each.numpy() for name, each in StoredWeights.read(folder).tensors.items()}


def trained(monkeypatch, make=None, algorithm="klent", bf16=False, graphs=True, **options):
    use_a_fake_gpu(monkeypatch, bf16, graphs)
    policy = make and zoo.seeded(make)
    train("run", algorithm, policy=policy, overwrite=True, **SMALL | options)
    return weights()


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize(
    ("algorithm", "make", "bf16"),
    [
        ("klent", None, True),
        ("klent", zoo.Normalised, False),
        ("klent", zoo.SoftmaxInPlay, True),
        ("alphazero", zoo.Normalised, True),
        ("imitation", None, False),
    ],
)
def test_graphs_change_no_weight_statistic_or_optimiser_state(monkeypatch, algorithm, make, bf16):
    expected = trained(monkeypatch, make, algorithm, bf16, graphs=False)
    np.testing.assert_equal(trained(monkeypatch, make, algorithm, bf16), expected)
    assert Graph.replays >= 2 * (expected["adam.0.step"] - 2) > 0


@pytest.mark.usefixtures("quickly")
def test_each_ply_and_each_update_replays_a_graph(monkeypatch):
    trained(monkeypatch)
    plies, updates, ordinary = 4 * 5, 8, 2
    in_the_trial = 5 - ordinary
    assert Graph.replays == in_the_trial + plies - ordinary + 2 * (updates - ordinary)


class Branching(zoo.Plain):
    def forward(self, planes):
        return super().forward(planes if planes.any() else -planes)


class Shaking(zoo.Plain):
    def forward(self, planes):
        return super().forward(planes * (1 + self.training * random.random() / 1e30))


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize(
    ("make", "cause"),
    [(Branching, "waits for the GPU"), (zoo.Assigning, "assigns to its"), (Shaking, "draws from")],
)
def test_a_network_that_cannot_be_captured_learns_the_same_and_is_told_why(
    monkeypatch, make, cause
):
    expected = trained(monkeypatch, make, graphs=False)
    with pytest.warns(UtttWarning, match=f"runs without CUDA graphs: .*{cause}"):
        np.testing.assert_equal(trained(monkeypatch, make), expected)
    assert torch.cuda.get_sync_debug_mode() == 0


@pytest.mark.usefixtures("quickly")
def test_a_capture_that_fails_does_not_end_the_run(monkeypatch):
    expected = trained(monkeypatch, graphs=False)
    monkeypatch.setattr("fake_cuda.capturing", lambda *_: 1 / 0)
    with pytest.warns(UtttWarning, match="without CUDA graphs: division by zero"):
        np.testing.assert_equal(trained(monkeypatch), expected)


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize("updates", [2, 8])
def test_graphs_follow_a_callback_that_thaws_or_replaces_weights(monkeypatch, updates):
    def with_callback(graphs):
        network = zoo.seeded(zoo.Plain)
        network.boards.requires_grad_(False)

        def change(done):
            random.random()
            if done == updates / 16:
                network.requires_grad_(True)
                network.policy.weight.data = network.policy.weight.data / 2

        return trained(monkeypatch, lambda: network, graphs=graphs, steps=256, on_progress=change)

    expected = with_callback(graphs=False)
    np.testing.assert_equal(with_callback(graphs=True), expected)
    assert Graph.replays > 50
    assert not np.array_equal(
        expected["network.boards.weight"], zoo.seeded(zoo.Plain).boards.weight.detach()
    )


class AddingInPlace(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(486, 81), nn.Linear(486, 81, bias=False)

    def forward(self, planes):
        return self.first(planes.flatten(1)).addmm_(planes.flatten(1), self.second.weight.T)


@pytest.mark.usefixtures("quickly")
def test_a_network_that_fails_under_autocast_learns_in_float32(monkeypatch):
    expected = trained(monkeypatch, AddingInPlace)
    with pytest.warns(UtttWarning, match="runs in float32"):
        np.testing.assert_equal(trained(monkeypatch, AddingInPlace, bf16=True), expected)


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize(
    ("minutes", "has_bf16", "parts"), [(4, True, 2), (3, True, 0), (4, False, 0)]
)
def test_a_long_run_on_a_recent_card_is_compiled(monkeypatch, minutes, has_bf16, parts):
    compiled, compile_ = [], torch.compile
    monkeypatch.setattr("uttt_agents.training.two_sided.accelerator.find_spec", lambda _name: True)
    backend = lambda graph, _inputs: compiled.append(graph) or graph  # noqa: E731
    monkeypatch.setattr(
        torch, "compile", lambda part, **options: compile_(part, backend=backend, **options)
    )
    torch.compiler.reset()
    ticks = iter(range(3))

    def interrupt(_done):
        if next(ticks) == 2:
            raise KeyboardInterrupt

    options = {"steps": None, "minutes": minutes, "on_progress": interrupt}
    with pytest.raises(KeyboardInterrupt):
        trained(monkeypatch, zoo.Plain, bf16=has_bf16, graphs=False, **options)
    assert len(compiled) == 2 * parts  # to play, and to learn
    assert weights()["adam.0.step"] == 2


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize("algorithm", ["klent", "ppo"])
def test_a_network_that_the_user_has_compiled_stays_so_unless_that_fails(algorithm):
    def run(backend):
        torch.compiler.reset()
        sizes = {"games" if algorithm == "klent" else "n_envs": 8, "batch_size": 32, "steps": 512}
        network = zoo.seeded(zoo.Plain)
        policy = torch.compile(network, backend=backend) if backend else network
        train("run", algorithm, policy=policy, overwrite=True, **sizes)
        return network.state_dict()

    def counting(graph, _inputs):
        return lambda *inputs: calls.append(torch.is_grad_enabled()) or graph(*inputs)

    calls, expected = [], run(None)
    torch.testing.assert_close(run(counting), expected)
    assert calls.count(True) == 16 < calls.count(False)
    with pytest.warns(UtttWarning, match="Plain runs without torch.compile") as told:
        torch.testing.assert_close(run(lambda *_: 1 / 0), expected)
    assert len(told) == 1


class Diverging(zoo.Plain):
    """In a way that a graph replays."""

    def __init__(self):
        super().__init__()
        self.register_buffer("steps", torch.zeros(()))

    def forward(self, planes):
        logits, value = super().forward(planes)
        self.steps.add_(self.training)
        return logits + self.training * (
            5.5 - self.steps
        ).sqrt() if self.training else logits, value


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize(
    ("algorithm", "steps"), [("klent", 96), ("klent", 999), ("alphazero", 999)]
)
def test_a_loss_that_is_not_finite_is_caught_before_the_next_save(monkeypatch, algorithm, steps):
    with pytest.raises(DivergedError, match="keeps the checkpoint of step 0"):
        trained(monkeypatch, Diverging, algorithm, steps=steps)
    assert all(np.isfinite(each).all() for each in weights().values())


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize("algorithm", ["ppo", "klent", "alphazero", "imitation"])
def test_a_card_that_is_too_small_is_refused_before_the_folder_is_touched(
    monkeypatch, uttt, algorithm
):
    use_a_fake_gpu(monkeypatch, has_bf16=True)

    def product(left, right):
        if len(left) > 9 * 100:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return left @ right

    monkeypatch.setattr("uttt_agents.networks.move_network.product", product)
    monkeypatch.setattr("uttt_agents.training.loop.Run.carry_out", None)
    outcome = uttt("train", "--out", "run", "--device", "cuda", "--algorithm", algorithm)
    assert "too little free memory for this run; lower batch_size" in outcome.error
    assert not Path("run").exists()


def defaults_of(algorithm, **request):
    return resolve(Request(algorithm=algorithm, device="cuda", **request))[0].hyperparameters


def test_defaults_follow_the_card_and_the_budget(monkeypatch):
    use_a_fake_gpu(monkeypatch, has_bf16=True)
    klent, ppo = defaults_of("klent"), defaults_of("ppo")
    assert (klent.channels, klent.blocks, klent.games, klent.batch_size) == (128, 4, 8192, 4096)
    assert (ppo.n_envs, ppo.batch_size) == (8192, 8192)
    assert defaults_of("alphazero").games == defaults_of("imitation").batch_size == 1024
    assert defaults_of("klent", steps=400_000).batch_size == 512
    assert defaults_of("ppo", hyperparameters={"n_envs": 8}).batch_size == 128
    own = defaults_of("klent", policy=zoo.Plain), defaults_of("ppo", policy=zoo.Plain)
    assert (own[0].games, own[1].n_envs) == (8192, 4096)
    use_a_fake_gpu(monkeypatch, has_bf16=False)
    assert (defaults_of("klent").channels, defaults_of("klent").batch_size) == (48, 1024)


@pytest.mark.parametrize("algorithm", ["ppo", "klent", "alphazero", "imitation"])
def test_the_largest_defaults_leave_room_in_6_gb_even_in_float32(monkeypatch, algorithm):
    use_a_fake_gpu(monkeypatch, has_bf16=True)
    tuning = defaults_of(algorithm, minutes=1000)
    network = BoardNetwork(tuning.channels, tuning.blocks)
    per_position = (_kept_for_gradients(network, 64) - _kept_for_gradients(network, 32)) / 32
    assert 1e8 < tuning.batch_size * per_position < 3.5e9  # the peak is a sixth more


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize(("algorithm", "is_told"), [((), True), (("--algorithm", "klent"), False)])
def test_one_line_points_from_ppo_to_klent(monkeypatch, uttt, algorithm, is_told):
    use_a_fake_gpu(monkeypatch)
    sizes = "--steps", 1, "--set", "games=8" if algorithm else "n_envs=8", "--set", "batch_size=16"
    outcome = uttt("train", "--out", "run", "--device", "cuda", *algorithm, *sizes)
    assert (outcome.status, outcome.err.count("--algorithm klent")) == (0, is_told)


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize(
    ("device", "longest_delay", "evaluations"), [("cpu", 10, 10), ("cuda", 10, 3), ("cuda", 0, 10)]
)
def test_on_a_gpu_evaluating_takes_at_most_a_tenth_of_the_time(
    monkeypatch, device, longest_delay, evaluations
):
    use_a_fake_gpu(monkeypatch, has_graphs=False)
    monkeypatch.setattr("uttt_agents.training.loop._LONGEST_DELAY", longest_delay)
    seconds = [0]
    clock = type("Clock", (), {"monotonic": lambda: seconds[0]})

    def passing(amount):
        return lambda *_: seconds.__setitem__(0, seconds[0] + amount) or {}

    monkeypatch.setattr("uttt_agents.training.loop.time", clock)
    monkeypatch.setattr("uttt_agents.training.loop.measure", passing(2))
    monkeypatch.setattr("uttt_agents.training.loop._EVALUATIONS", 10)
    options = SMALL | {"steps": None, "minutes": 1.1, "device": device, "on_progress": passing(1)}
    assert len(train("run", "klent", **options).history) == evaluations


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize("algorithm", ["klent", "ppo"])
def test_a_run_moves_between_gpu_and_cpu(monkeypatch, algorithm):
    use_a_fake_gpu(monkeypatch, has_bf16=True)
    sizes = {"games" if algorithm == "klent" else "n_envs": 8, "batch_size": 32, "resume": True}
    with pytest.warns(UtttWarning, match="no run yet"):
        runs = [
            train("run", algorithm, device=device, steps=512 * turn, **sizes)
            for turn, device in enumerate(["cuda", "cpu", "cuda"], 1)
        ]
    assert [row["steps"] for row in runs[-1].history] == [512, 1024, 1536]


@pytest.mark.parametrize("device", ["cpu:0", torch.device("cpu"), "auto"])
def test_other_names_of_the_cpu_get_its_defaults(monkeypatch, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert resolve(Request(device=device))[0] == resolve(Request())[0]


@needs_a_card
@pytest.mark.parametrize("algorithm", ["ppo", "klent", "alphazero", "imitation"])
@pytest.mark.parametrize("make", [None, zoo.Normalised])
def test_a_real_card_learns_without_falling_back_and_its_run_resumes_on_the_cpu(algorithm, make):
    policy = make and zoo.seeded(make)
    train("run", algorithm, policy=policy, device="cuda", steps=200_000)
    assert evaluate("run", "random").interval[0] > 0.55
    assert train("run", policy=policy, resume=True, steps=210_000).history[-1]["steps"] >= 210_000


@needs_a_card
@pytest.mark.parametrize("algorithm", ["ppo", "klent"])
def test_a_seed_fixes_the_built_in_networks_weights_on_a_real_card(algorithm):
    for name in "ab":
        train(name, algorithm, device="cuda", steps=50_000)
    np.testing.assert_equal(weights("a"), weights("b"))


@needs_a_card
def test_a_real_card_falls_back_for_a_network_that_waits():
    with pytest.warns(UtttWarning, match="waits for the GPU"):
        train("run", "klent", policy=zoo.seeded(Branching), **SMALL)
