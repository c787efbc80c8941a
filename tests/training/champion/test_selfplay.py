import csv
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import FIXTURES, UTTT, wait_until
from uttt_agents import Champion, evaluate
from uttt_agents.champion.network import Network
from uttt_agents.champion.weights import SHIPPED, load_checkpoint, load_network, shipped_network
from uttt_agents.training.champion.examples import play_examples
from uttt_env import Rules

pytest.importorskip("sb3_contrib")
from uttt_agents.training.champion.fitting import Fitter
from uttt_agents.training.champion.starting import random_weights

RUN = Path("run")
SMALL = "selfplay", "--out", str(RUN), "--width", "32"


def generations():
    with (RUN / "progress.csv").open() as file:
        return [int(row["generation"]) for row in csv.DictReader(file)]


def test_a_few_generations_beat_the_random_weights():
    start = network = Network(random_weights(32, seed=0), Rules())
    learner, rng = Fitter(start.weights), np.random.default_rng(0)
    for generation in range(3):
        learner.fit(play_examples(network, 30_000, 12, (generation,)), 100, 3e-3, rng)
        network = Network(learner.weights(), Rules())
    assert evaluate(Champion(10, network), Champion(10, start), 200).interval[0] > 0.7


def test_a_unit_of_work_depends_on_its_key_alone():
    first, again, other = (play_examples(shipped_network(Rules()), 300, 5, (k,)) for k in (1, 1, 2))
    assert first.tobytes() == again.tobytes() != other.tobytes()


def test_a_run_gives_an_agent_and_is_never_overwritten_unasked(uttt):
    assert uttt(*SMALL, "--minutes", 0.01, "--rules", "super", "--seed", 4).status == 0
    names = ["checkpoint.npz", "model.npz", "progress.csv", "snapshots", "strength.png"]
    assert sorted(path.name for path in RUN.iterdir()) == names
    latest = max((RUN / "snapshots").iterdir(), key=lambda path: int(path.stem[5:]))
    assert latest.read_bytes() == (RUN / "model.npz").read_bytes()
    assert load_network(RUN / "model.npz").settings["seed"] == 4
    assert uttt("eval", f"{RUN}/model.npz:5", "--games", 2, "--json").json["rules"] == "super"
    assert "already holds a run" in uttt(*SMALL).error
    assert "began with seed 4" in uttt(*SMALL, "--resume", "--seed", 5).error


@pytest.mark.long
def test_a_killed_run_resumes(uttt):
    with subprocess.Popen([*UTTT, *SMALL, "--minutes", "2"], stderr=subprocess.DEVNULL) as process:
        wait_until((RUN / "progress.csv").exists)
        process.kill()
    network, arrays = load_checkpoint(RUN / "checkpoint.npz")
    history = network.settings["history"]
    assert (network.settings["minutes"], arrays["bias.step"] > 0) == (2, True)
    assert uttt(*SMALL, "--resume", "--minutes", history[-1]["minutes"] + 0.01).status == 0
    assert generations()[: len(history) + 1] == list(range(1, len(history) + 2))


def test_a_run_records_the_weights_that_it_started_from(uttt):
    uttt("selfplay", "--out", RUN, "--minutes", 0.01, "--init", SHIPPED / "codingame.npz")
    assert load_network(RUN / "model.npz").settings["parent"]["rules"] == "codingame"


def test_a_run_may_widen_its_parent_but_not_narrow_it(uttt):
    start = "selfplay", "--out", RUN, "--minutes", 0.01, "--init", FIXTURES / "weights-v1.npz"
    parent = load_network(FIXTURES / "weights-v1.npz")
    assert uttt(*start, "--width", parent.width + 24).status == 0
    assert load_network(RUN / "model.npz").width == parent.width + 24
    narrower = *SMALL, "--overwrite", "--init", RUN / "model.npz"
    assert "width" in uttt(*narrower).error
    assert load_network(RUN / "model.npz").width == parent.width + 24
