"""`uttt export ... FILE.pt` and `BoardNetwork.load`."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from linear import batch
from support import FIXTURES
from uttt_agents import export, make_agent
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


def test_the_built_in_network_of_a_release(uttt):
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
        ((FIXTURES / "run-v2-finished", "new.pt", "--rules", "super"), "cannot name rules"),
    ],
)
def test_refusals_write_nothing(uttt, arguments, cause):
    Path("old.pt").write_text("mine")
    assert cause in uttt("export", *arguments).error
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"old.pt": "mine"}
