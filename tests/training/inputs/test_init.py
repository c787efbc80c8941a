"""`--init`: a new run from the weights of another."""

import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from linear import batch
from support import FIXTURES, ROOT, contents
from uttt_agents import evaluate, make_agent, train
from uttt_agents.storage.checkpoints import Checkpoint
from uttt_env import UtttWarning

pytest.importorskip("sb3_contrib")
import torch
from sb3_contrib import MaskablePPO

from uttt_agents.layers import BoardNetwork
from uttt_agents.sb3 import BoardPolicy
from uttt_env.sb3 import make_vec_env
from zoo import Normalised, seeded

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
SMALL = {
    name: {"games": 8, "plies": 8, "batch_size": 64} for name in ("klent", "alphazero", "imitation")
}
SMALL["ppo"] = {"n_envs": 4, "n_steps": 16, "batch_size": 64}
STILL = {"steps": 1, "learning_rate": 1e-9}


def arrays(folder):
    return Checkpoint.read(Path(folder, "checkpoint.npz")).arrays


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize(
    ("first", "then"),
    [("imitation", "klent"), ("klent", "ppo"), ("ppo", "alphazero"), ("ppo", "ppo")],
)
def test_a_users_network_goes_from_any_algorithm_to_any_other(first, then):
    old, new = seeded(Normalised), Normalised()
    train("a", first, steps=200, policy=old, **SMALL[first])
    result = train("b", then, init="a", policy=new, **STILL, **SMALL[then])
    torch.testing.assert_close(dict(new.named_parameters()), dict(old.named_parameters()))
    assert result.history[0]["steps"] <= 64


def assert_same_network(first, second):
    ours, theirs = (BoardNetwork.load(each).state_dict() for each in (first, second))
    torch.testing.assert_close(ours, theirs, atol=1e-6, rtol=0)


@pytest.mark.usefixtures("quickly")
def test_the_built_in_network_goes_through_all_four_algorithms_with_its_teacher():
    train("imitation", "imitation", steps=200, channels=8, teacher="cpu", **SMALL["imitation"])
    for first, then in itertools.pairwise(["imitation", "ppo", "klent", "alphazero"]):
        assert train(then, then, init=first, **STILL, **SMALL[then]).teachers == ("cpu",)
        assert_same_network("imitation", then)
    assert evaluate("ppo", games=2).warnings == ["ppo had a teacher, cpu"]


@pytest.mark.usefixtures("evaluate_once")
@pytest.mark.parametrize(
    ("algorithm", "files"), [("ppo", ["best.zip", "snapshots/*"]), ("imitation", ["snapshots/*"])]
)
def test_a_model_or_a_snapshot_starts_a_run_as_its_folder_does(algorithm, files):
    first = train("a", algorithm, steps=1, rules="super", blocks=1, **SMALL[algorithm])
    for pattern in files:
        (file,) = Path("a").glob(pattern)
        result = train("b", init=file, overwrite=True, **STILL, **SMALL["ppo"])
        assert (result.rules, result.teachers) == ("super", first.teachers)
        assert_same_network("a", "b")


@pytest.mark.usefixtures("quickly")
def test_a_scripts_model_and_a_torch_file_start_a_run():
    size = {"network_kwargs": {"channels": 8}}
    model = MaskablePPO(BoardPolicy, make_vec_env(2, rules="super"), policy_kwargs=size)
    model.save("mine.zip")
    torch.save(model.policy.network.state_dict(), "mine.pt")
    for file, rules in ("mine.zip", "super"), ("mine.pt", "standard"):
        assert train(file[5:], "klent", init=file, **STILL, **SMALL["klent"]).rules == rules
        assert_same_network("mine.pt", file[5:])


@pytest.mark.usefixtures("quickly")
def test_init_loads_the_critic_too():
    train("a", "klent", steps=200, policy=Normalised(), **SMALL["klent"])
    train("b", "klent", init="a", policy=Normalised(), **STILL, **SMALL["klent"])
    assert arrays("b")["critic.board.weight"] == pytest.approx(
        arrays("a")["critic.board.weight"], abs=1e-6
    )


@pytest.mark.usefixtures("quickly")
def test_the_built_in_network_brings_its_size_and_rules_even_into_its_own_folder():
    train("run", "klent", steps=200, rules="super", channels=8, **SMALL["klent"])
    before = arrays("run")["network.board.weight"]
    result = train("run", "alphazero", init="run", overwrite=True, **STILL, **SMALL["alphazero"])
    assert arrays("run")["network.board.weight"] == pytest.approx(before, abs=1e-6)
    assert (result.rules, len(result.history)) == ("super", 1)
    assert json.loads(Path("run/settings.json").read_text())["settings"]["init"] == "run"
    assert len(train("run", resume=True, steps=50).history) == 2
    with pytest.warns(UtttWarning, match="made for super rules, but goes on under standard"):
        train("other", "klent", init="run", rules="standard", **STILL, **SMALL["klent"])


@pytest.mark.usefixtures("quickly")
def test_ppos_own_network_of_a_release():
    source = FIXTURES / "run-v2-self"
    train("run", init=source, **STILL, **SMALL["ppo"])
    ours, theirs = (make_agent(each).opinion(batch())[0] for each in ("run", source))
    assert abs(ours - theirs).max() < 1e-5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (f"--init {FIXTURES}/run-v3-ppo --algorithm klent", "pass --algorithm ppo"),
        ("--init run --policy cnn", "do not fit the network: the file lacks"),
        ("--init run --algorithm klent --set channels=12", "do not fit the network"),
        ("--init run --algorithm klent --policy valued.py:Valued", "do not fit the network"),
        ("--init own --algorithm klent", "name it again: --policy valued.py:Valued"),
        ("--init own/model.onnx", "give the run's folder"),
        (f"--init {FIXTURES}/run-v3-imitation/snapshots/step-256.onnx", "name the network that it"),
        ("--init run/progress.csv", "weights come from a run's folder"),
        ("--init nowhere", "weights come from a run's folder"),
        ("--init nowhere.pt", "nowhere.pt: cannot read"),
        ("--init empty", "holds no run of uttt train"),
    ],
)
@pytest.mark.usefixtures("quickly")
def test_weights_that_do_not_fit_lose_nothing(uttt, options, cause):
    shutil.copytree(FIXTURES / "run-v2-finished", "run")
    shutil.copytree(FIXTURES / "run-v2-valued", "own")
    shutil.copy(FIXTURES / "valued.py", "valued.py")
    Path("empty").mkdir()
    command = "train", "--out", "run", "--overwrite", "--steps", 1
    assert cause in uttt(*command, *options.split()).error
    assert contents("run") == contents(FIXTURES / "run-v2-finished")


@pytest.mark.long
@pytest.mark.release
@pytest.mark.usefixtures("evaluate_once")
def test_a_taught_network_is_no_weaker_after_half_a_minute_of_klent():
    """In steps, so that the seed fixes the result: 50,000 are half a minute on two threads."""
    policy = f"{ROOT}/examples/textbook_resnet.py:tactical"
    scores = []
    for seed in range(3):  # one seed's gain is within the noise of its games
        taught, played = f"taught-{seed}", f"played-{seed}"
        train(taught, "imitation", steps=25_000, policy=policy, seed=seed)
        train(played, "klent", steps=50_000, policy=policy, init=taught, seed=seed)
        scores.append([evaluate(name, "mcts:100").score for name in (taught, played)])
    before, after = np.mean(scores, axis=0)
    assert after >= before > 0.4
