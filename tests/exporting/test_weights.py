"""`uttt export ... FILE.pt` and `BoardNetwork.load`."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from linear import batch
from support import FIXTURES
from uttt_agents import evaluate, export, make_agent, train
from uttt_env import FileError

pytest.importorskip("sb3_contrib")
import torch
from sb3_contrib import MaskablePPO

from uttt_agents.layers import BoardNetwork
from uttt_agents.sb3 import BoardPolicy, MaskedDQN
from uttt_env.sb3 import make_vec_env


def assert_plays_alike(first, second):
    ours, theirs = (make_agent(each).opinion(batch()).probabilities for each in (first, second))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_released_weights_load_as_a_board_network(uttt):
    run = FIXTURES / "run-v2-finished"
    assert "the state_dict of" in uttt("export", run, "a.pt").out
    for network in BoardNetwork.load("a.pt"), BoardNetwork.load(run):
        assert_plays_alike(network, run)


def test_an_export_of_the_built_in_network_gives_its_weights_back():
    network = BoardNetwork(8)
    export(export(network, "a.onnx").file, "a.pt")
    torch.testing.assert_close(torch.load("a.pt"), network.state_dict())


@pytest.mark.parametrize("kind", [MaskablePPO, MaskedDQN])
def test_the_size_is_found_from_the_weights(kind):
    size = {"channels": 12, "blocks": 3, "messages": False}
    kind(BoardPolicy, make_vec_env(1), policy_kwargs={"network_kwargs": size}).save("a.zip")
    export("a.zip", "a.pt")
    BoardNetwork(**size).load_state_dict(torch.load("a.pt"))
    for file in "a.pt", "a.zip":
        assert_plays_alike(BoardNetwork.load(file), "a.zip")


def test_a_users_network_comes_back_without_its_critic():
    shutil.copy(FIXTURES / "valued.py", "valued.py")
    export(FIXTURES / "run-v2-valued", "a.pt")
    assert_plays_alike("valued.py:Valued:a.pt", FIXTURES / "run-v2-valued")
    export("valued.py:Valued:a.pt", "b.pt")
    torch.testing.assert_close(torch.load("a.pt"), torch.load("b.pt"))
    with pytest.raises(FileError, match="not the weights of the built-in network"):
        BoardNetwork.load("a.pt")


@pytest.mark.usefixtures("quickly")
def test_exported_weights_keep_their_rules_and_their_teachers():
    small = {"steps": 1, "games": 8, "plies": 8, "batch_size": 64}
    shutil.copy(FIXTURES / "valued.py", "valued.py")
    export(FIXTURES / "run-v3-imitation", "first.pt", rules="codingame")
    assert export("valued.py:Valued:first.pt", "a.pt").rules == "codingame"
    report = evaluate("valued.py:Valued:a.pt", "random", games=2)
    assert (report.rules, "had a teacher, champion:16" in report.warnings[0]) == ("codingame", True)
    for start in (
        {"policy": "valued.py:Valued", "init": "a.pt"},
        {"policy": "valued.py:Valued:a.pt"},
    ):
        run = train("run", "klent", overwrite=True, **start, **small)
        assert (run.rules, run.teachers) == ("codingame", ("champion:16",))
    MaskablePPO(BoardPolicy, make_vec_env(1, rules="super")).save("b.zip")
    assert train("b", "klent", init=export("b.zip", "b.pt").file, **small).rules == "super"


@pytest.mark.usefixtures("quickly")
def test_init_takes_the_rules_that_a_model_last_learned_under():
    model = MaskablePPO.load(FIXTURES / "run-v5-workers/model.zip", make_vec_env(8, rules="super"))
    model.learn(1).save("a.zip")
    assert train("run", init="a.zip", steps=1, n_envs=4).rules == "super"


def test_init_refuses_a_model_that_needs_vec_normalize():
    with pytest.raises(FileError, match="trained under VecNormalize"):
        train("run", init=FIXTURES / "sb3-best/best_model.zip", policy="mlp", steps=1)


def test_of_two_built_in_networks_one_has_to_be_named():
    small, large = BoardNetwork(4, 1), BoardNetwork(8, 2)
    torch.save({"small": small.state_dict(), "large": large.state_dict()}, "a.pt")
    with pytest.raises(FileError, match=r"name those that you mean, as in a\.pt:small"):
        BoardNetwork.load("a.pt")
    assert_plays_alike(BoardNetwork.load("a.pt:large"), large)


@pytest.mark.parametrize("name", ["lr0.003", "model.pt"])
def test_a_model_whose_name_got_no_suffix(uttt, name):
    (model := MaskablePPO(BoardPolicy, make_vec_env(1))).save(name)
    for saved in name, f"trusted:{name}", f"legal:{name}", BoardNetwork.load(name):
        assert_plays_alike(saved, model)
    assert uttt("export", name, "a.pt").status == 0
    assert "--seed 0" in uttt("train", "--init", name, "--show-settings").out


@pytest.mark.parametrize("name", ["policy.zip", "policy", "policy.pth"])
@pytest.mark.parametrize("kind", [MaskablePPO, MaskedDQN])
def test_the_file_of_policy_save_gives_its_weights(uttt, kind, name):
    model = kind(BoardPolicy, make_vec_env(1), policy_kwargs={"network": BoardNetwork(4, 1)})
    model.policy.save(name)
    assert_plays_alike(BoardNetwork.load(name), model)
    assert "If SB3's policy.save wrote it, use model.save" in uttt("eval", name).error


def test_weights_that_have_diverged_are_refused():
    torch.save({key: each * np.nan for key, each in BoardNetwork(4).state_dict().items()}, "a.pt")
    with pytest.raises(FileError, match=r"a\.pt: its weights are not finite"):
        BoardNetwork.load("a.pt")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("cpu", "new.pt"), "is no torch module"),
        ((f"search:2:{FIXTURES}/run-v2-finished", "new.pt"), "is no torch module"),
        ((FIXTURES / "export-v1.onnx", "new.pt"), "give the run's folder"),
        ((FIXTURES / "run-v2-finished", "old.pt"), "already exists"),
        ((FIXTURES / "sb3-best/best_model.zip", "new.pt"), "statistics of VecNormalize"),
    ],
)
def test_refusals_write_nothing(uttt, arguments, cause):
    Path("old.pt").write_text("mine")
    assert cause in uttt("export", *arguments).error
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"old.pt": "mine"}
