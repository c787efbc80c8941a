"""What each id and each rung does is pinned. Other behaviour needs a new id or name."""

import hashlib
import json

import gymnasium
import numpy as np
import pytest

from support import FIXTURES
from uttt_agents import exam_positions
from uttt_agents.evaluation.matches.match import Match
from uttt_env import make_agent

RECORDED = json.loads((FIXTURES / "episodes.json").read_text())
pytestmark = pytest.mark.kernels


def episode(env_id, options, seed):
    env, digest, number = gymnasium.make(env_id, **options), hashlib.sha256(), 0
    (observation, info), ended = env.reset(seed=seed), False
    while not ended:
        digest.update(observation.tobytes())
        legal, number = np.flatnonzero(info["action_mask"]), number + 7
        observation, reward, ended, _, info = env.step(legal[number % len(legal)])
    digest.update(observation.tobytes())
    game = env.unwrapped.game
    return {
        "first": game.first,
        "moves": game.moves,
        "reward": reward,
        "seen": digest.hexdigest()[:16],
    }


def game_of(rung, rules):
    match = Match.between(make_agent(rung), make_agent(rung), rules, seed=1)
    return list(next(match.play(range(1))).moves)


@pytest.mark.parametrize("case", RECORDED["episodes"], ids=lambda case: str(case["setup"]))
def test_an_id_plays_as_recorded(case):
    assert episode(*case["setup"]) == case["episode"]


@pytest.mark.parametrize("case", RECORDED["rungs"], ids=lambda case: "-".join(case["setup"]))
def test_a_rung_plays_as_recorded(case):
    assert game_of(*case["setup"]) == case["moves"]


@pytest.mark.parametrize(
    ("rules", "digest"),
    [
        ("standard", "991a000243b06e0a"),
        ("super", "1feda06ca77c1e11"),
        ("codingame", "c7ea603848c3f035"),
    ],
)
def test_version_1_of_the_exam_is_frozen(rules, digest):
    questions = [(game.position(), values) for game, values in exam_positions(rules)]
    assert hashlib.sha256(repr(questions).encode()).hexdigest()[:16] == digest


@pytest.mark.parametrize(
    ("rules", "digest"),
    [
        ("standard", "ec43bfd581958543"),
        ("super", "882104969e92fac1"),
        ("codingame", "ec43bfd581958543"),
    ],
)
def test_minimax_plays_as_recorded(rules, digest):
    games = [game_of(f"minimax:{depth}", rules) for depth in range(1, 6)]
    assert hashlib.sha256(repr(games).encode()).hexdigest()[:16] == digest
