"""`--seed` fixes the games of a policy that draws from the global generators."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

from support import python
from uttt_agents import evaluate

DRAWS = {
    "random": "random.randrange(len(legal))",
    "numpy": "numpy.random.randint(len(legal))",
    "torch": "int(torch.randint(len(legal), ()))",
}


def write_bot(library):
    pytest.importorskip(library)
    Path("bot.py").write_text(f"""
import time, {library}
def play(observation, mask):
    legal = mask.nonzero()[0]
    time.sleep(0)  # lets another thread draw
    return legal[{DRAWS[library]}]
""")


def moves_of(agent, seed=0):
    games = {}
    options = {"opening": 0, "seat": "X", "on_game": lambda g: games.update({g.number: g.moves})}
    evaluate(agent, "minimax:1", 4, seed, **options)
    return games


@pytest.mark.parametrize("library", DRAWS)
def test_the_seed_fixes_a_policys_global_randomness_in_a_command(uttt, library):
    def recorded(folder, seed):
        options = "--games", 4, "--opening", 0, "--seat", "X", "--record", folder, "--seed", seed
        assert uttt("eval", "bot.py:play", *options).status == 0
        return {str(json.loads(path.read_text())["moves"]) for path in Path(folder).glob("*.json")}

    write_bot(library)
    first = recorded("a", 1)
    assert (len(first), recorded("b", 1), recorded("c", 2) & first) == (4, first, set())


def test_the_seed_fixes_a_tournament_on_several_threads(uttt):
    write_bot("random")
    agents = "bot.py:play", "isolated:bot.py:play", "noisy:0.1:bot.py:play", "random"
    command = "tournament", *agents, "--games", 40, "--json", "--threads"
    assert uttt(*command, 1).json["table"] == uttt(*command, 4).json["table"]


@pytest.mark.parametrize("library", DRAWS)
def test_the_seed_fixes_an_isolated_policy(library):
    write_bot(library)
    first = moves_of("isolated:bot.py:play")
    assert (len(set(first.values())), moves_of("isolated:bot.py:play")) == (4, first)


def test_the_seed_fixes_a_network_whose_file_is_the_first_to_import_torch():
    pytest.importorskip("torch")
    Path("net.py").write_text("""
from torch import nn
net = nn.Sequential(nn.Flatten(), nn.Linear(486, 81))
open("biases", "a").write(f"{net[1].bias[0].item()}\\n")
""")
    for _ in range(2):
        python("-m", "uttt_agents", "eval", "net.py:net", "--games", 2)
    first, second = Path("biases").read_text().split()
    assert first == second


def test_the_generators_of_a_users_process_are_not_seeded(uttt):
    write_bot("numpy")
    assert uttt("eval", "bot.py:play", "--games", 2).status == 0
    before = random.getstate()
    np.random.seed(5)
    first = moves_of("bot.py:play")
    assert (moves_of("bot.py:play") != first, random.getstate()) == (True, before)
    np.random.seed(5)
    assert moves_of("bot.py:play") == first
