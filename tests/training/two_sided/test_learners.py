"""What klent, alphazero and imitation have in common, and what the last two do of their own."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from platforms import native
from support import ANY_BOT, FIXTURES, UTTT, contents, first_legal, wait_until
from uttt_agents import evaluate, make_agent, train
from uttt_agents.storage.checkpoints import Checkpoint
from uttt_env import Agent, AgentError, Batch, Games, Opinion, UtttWarning

pytest.importorskip("sb3_contrib")
import torch

from uttt_agents.networks.boards import legal_cells
from uttt_agents.training.two_sided.imitation import clearest
from uttt_agents.training.two_sided.samples import Decision, ReplayBuffer, rollouts
from zoo import Plain, seeded

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
SMALL = {"games": 16, "plies": 8, "batch_size": 64}
STEPS_TO_LEARN = {"klent": 20_000, "alphazero": 4000, "imitation": 6000}
LEARNERS = tuple(STEPS_TO_LEARN)


def positions(rules="standard"):
    games = Games(200, rules, seed=1)
    games.restart(random_opening=np.arange(200) % 40)
    return Batch.of(games)


@pytest.mark.usefixtures("evaluate_once")
@pytest.mark.parametrize(("name", "steps"), STEPS_TO_LEARN.items())
def test_each_learner_learns_in_both_seats(name, steps):
    train("run", name, steps=steps, games=64, plies=8, batch_size=128)
    for seat in "XO":
        assert evaluate("run", "random", 200, seat=seat).interval[0] > 0.8


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize("name", LEARNERS[1:])
def test_a_seed_fixes_the_weights(name):
    def weights(seed):
        train("run", name, steps=200, seed=seed, overwrite=True, **SMALL)
        return Checkpoint.read(Path("run/checkpoint.npz")).arrays["network.board.weight"]

    assert [np.array_equal(weights(1), weights(seed)) for seed in (1, 2)] == [True, False]


@pytest.mark.long
@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.usefixtures("evaluate_once")
def test_each_learner_resumes_after_a_kill(uttt, name):
    command = "train", "--out", "run", "--algorithm", name, "--threads", "2"
    steps = STEPS_TO_LEARN[name]
    small = "--set", "games=32", "--set", "batch_size=128", "--steps", str(steps)
    with subprocess.Popen([*UTTT, *command, *small], stderr=subprocess.DEVNULL) as process:
        wait_until(Path("run/progress.csv").exists)
        process.kill()
    before = Checkpoint.read(Path("run/checkpoint.npz"))
    assert 0 < before.steps < steps
    assert uttt(*command, "--resume").status == 0
    after = Checkpoint.read(Path("run/checkpoint.npz"))
    assert after.history[: len(before.history)] == before.history
    assert after.steps >= steps
    assert after.arrays["adam.0.step"] > before.arrays["adam.0.step"]
    assert evaluate("run", "random", 100).score > 0.6


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize(("name", "has_critic"), [("alphazero", True), ("imitation", False)])
def test_a_network_with_logits_alone(name, has_critic):
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(486, 81))
    before = network[1].weight.clone()
    train("run", name, steps=100, policy=network, **SMALL)
    assert not torch.equal(before, network[1].weight)
    arrays = Checkpoint.read(Path("run/checkpoint.npz")).arrays
    assert ("critic.board.weight" in arrays) == has_critic


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize(("reuse", "updates"), [(1, 4), (4, 16)])
def test_alphazero_learns_each_position_as_often_as_it_is_told(reuse, updates):
    train("run", "alphazero", steps=256, reuse=reuse, **SMALL)
    assert Checkpoint.read(Path("run/checkpoint.npz")).arrays["adam.0.step"] == updates


def first_moves(plies=1, count=40, td_lambda=0.0):
    """Samples in which the first legal move is played, and a position is worth its marks / 100."""

    def decide(planes):
        actions = legal_cells(planes).int().argmax(dim=1)
        return Decision(actions, torch.eye(81)[actions], planes[:, :2].sum(dim=(1, 2, 3)) / 100)

    games = Games(count, random_opening=10, seed=0)
    return next(rollouts(games, decide, plies, td_lambda, np.random.default_rng(0)))


@pytest.mark.parametrize(("td_lambda", "value"), [(0, 0.10), (1, -0.11)])
def test_the_targets_of_an_action_and_of_a_position(td_lambda, value):
    samples = first_moves(td_lambda=td_lambda)
    assert samples.returns.tolist() == pytest.approx([-0.11] * 40)
    assert samples.values.tolist() == pytest.approx([value] * 40)


def test_the_replay_buffer_turns_a_whole_sample_and_forgets_the_oldest():
    buffer, rng, samples = ReplayBuffer(50), np.random.default_rng(0), first_moves()
    buffer.add(samples.rows(np.array([0]))._replace(returns=torch.tensor([-1.0])))
    drawn = buffer.sample(200, 8, rng)
    assert len(drawn.planes.flatten(1).unique(dim=0)) == 8
    assert torch.equal(drawn.policies.argmax(dim=1), drawn.actions)
    assert legal_cells(drawn.planes)[torch.arange(200), drawn.actions].all()
    for start in 0, 40:
        buffer.add(samples._replace(returns=torch.arange(start, start + 40.0)))
    assert buffer.sample(2000, 8, rng).returns.unique().tolist() == list(range(30, 80))


def test_keep_prefers_positions_where_the_teachers_policy_is_sharp():
    samples = first_moves(count=100)
    masks = legal_cells(samples.planes)
    uniform = masks / masks.sum(dim=1, keepdim=True)
    mixed = samples._replace(
        policies=torch.cat([uniform[:50], samples.policies[50:]]), returns=torch.arange(100.0)
    )
    kept = clearest(mixed, 0.25, np.random.default_rng(0)).returns
    assert (len(kept.unique()), kept.min() >= 50) == (25, True)


class Optimist(Agent):
    """Likes the centres of the boards, and always expects to do well."""

    def act(self, batch):
        return self.opinion(batch).probabilities.argmax(axis=1)

    def opinion(self, batch):
        likes = np.tile(np.pad([[8.0]], 1) + 1, (3, 3)).flatten() * batch.observe()[1]
        return Opinion(likes / likes.sum(axis=1, keepdims=True), np.full(len(batch), 0.5))


@pytest.mark.usefixtures("quickly")
def test_the_teachers_probabilities_and_values_are_learned():
    network, batch = seeded(Plain), positions()
    train("run", "imitation", steps=8000, policy=network, teacher=Optimist(), **SMALL)
    ours, theirs = make_agent(network).opinion(batch), Optimist().opinion(batch)
    assert abs(ours.probabilities - theirs.probabilities).sum(axis=1).mean() < 0.1
    assert abs(ours.values - 0.5).mean() < 0.1


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize("teacher", ["cpu", first_legal])
def test_a_teacher_without_an_opinion_is_imitated_by_its_moves(teacher):
    network, batch = seeded(Plain), positions()
    torch.nn.init.constant_(network.value.bias, 1.5)
    train("run", "imitation", steps=8000, policy=network, teacher=teacher, **SMALL)
    assert (make_agent(network).act(batch) == make_agent(teacher).act(batch)).mean() > 0.85
    assert abs(make_agent(network).opinion(batch).values.mean()) < 0.4  # from the games


@pytest.mark.usefixtures("evaluate_once")
def test_reports_name_the_teacher_also_of_a_run_that_went_on_from_it(uttt):
    small = "--steps", 1, "--set", "games=4"
    taught = uttt("train", "--algorithm", "imitation", "--out", "a", *small)
    assert taught.out == native("Saved a/model.onnx, taught by champion:16\n")
    assert json.loads(Path("a/settings.json").read_text())["settings"]["teacher"] == "champion:16"
    assert "taught by champion:16" in str(train("b", "klent", steps=1, init="a", games=4))
    for name in "a", "b", *Path("b/snapshots").iterdir():
        assert "had a teacher, champion:16" in evaluate(name, games=2).warnings[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("klent --teacher cpu", "--teacher does not apply to klent"),
        ("ppo --teacher cpu", "--teacher does not apply to ppo"),
        ("imitation --opponent cpu", "--opponent does not apply to imitation"),
        ("alphazero --opponent cpu", "--opponent does not apply to alphazero"),
        ("imitation --set simulations=3", "unknown imitation setting 'simulations'"),
        ("alphazero --set simulations=0", "simulations must be"),
        ("imitation --teacher nobody", "unknown agent 'nobody'"),
        (f"imitation --teacher {shlex.quote(ANY_BOT)}", "cannot be a teacher"),
        ("imitation --teacher bad.py:play", "illegal move"),
        ("imitation --teacher super.npz:1", "has weights for super rules"),
    ],
)
def test_bad_input_leaves_the_old_run(uttt, options, cause):
    shutil.copytree(FIXTURES / "run-v2-finished", "run")
    shutil.copy(FIXTURES / "weights-v1.npz", "super.npz")
    Path("bad.py").write_text("def play(observation, mask): return mask.argmin()")
    command = "train", "--out", "run", "--overwrite", "--steps", 1, "--algorithm"
    assert cause in uttt(*command, *shlex.split(options)).error
    assert contents("run") == contents(FIXTURES / "run-v2-finished")


@pytest.mark.usefixtures("quickly")
def test_a_teacher_with_a_bad_opinion_is_refused_and_one_for_other_rules_is_warned_of():
    class Confused(Optimist):
        def opinion(self, batch):
            return Opinion(super().opinion(batch).probabilities, np.full(len(batch), np.nan))

    with pytest.raises(AgentError, match="not finite"):
        train("run", "imitation", steps=1, teacher=Confused())
    assert not Path("run").exists()
    with pytest.warns(UtttWarning, match="was made for super rules"):
        train("run", "imitation", steps=1, teacher=FIXTURES / "export-v1.onnx", **SMALL)


@pytest.mark.usefixtures("quickly")
def test_resuming_needs_a_teachers_code_named_again_and_keeps_one_that_was_replaced(uttt):
    Path("bot.py").write_text("def play(observation, mask): return mask.argmax()")
    train("a", "imitation", steps=1, teacher="bot.py:play", **SMALL)
    resume = "train", "--resume", "--steps", 100, "--out"
    assert "name it again: --teacher bot.py:play" in uttt(*resume, "a").error
    assert "began with teacher bot.py:play" in uttt(*resume, "a", "--teacher", "cpu").error
    assert uttt(*resume, "a", "--teacher", "bot.py:play").status == 0
    shutil.copytree(FIXTURES / "run-v2-finished", "b")
    train("b", "imitation", steps=1, teacher="b", overwrite=True, **SMALL)
    assert not Path("b/model.onnx").exists()  # so that only the copy can teach
    assert uttt(*resume, "b").status == 0


@pytest.mark.usefixtures("quickly")
def test_a_layer_that_is_thawed_during_a_run_learns_and_the_run_resumes():
    def make():
        network = Plain()
        network.boards.requires_grad_(False)
        return network

    network, options = make(), {"games": 8, "plies": 8, "batch_size": 64}
    before = network.boards.weight.clone()

    def swap(_share):
        network.boards.requires_grad_(True), network.value.requires_grad_(False)

    train("run", "klent", policy=network, steps=128, on_progress=swap, **options)
    assert not network.boards.weight.equal(before)
    assert train("run", policy=make(), resume=True, steps=192).history[-1]["steps"] == 192
