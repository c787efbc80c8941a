"""What users pickled with a release opens in every later one. These fixtures never change."""

import pickle
from pathlib import Path

import pytest

from support import FIXTURES, copy_pickled_opponents, python
from uttt_env import Game, Rules


def test_pickles_of_release_0_1():
    things = pickle.loads((FIXTURES / "pickles-v1.pkl").read_bytes())
    env, game, ended = things["env"], things["game"], False
    assert env.unwrapped.game.position() == game.position()
    while not ended:
        _, reward, ended, _, _ = env.step(env.unwrapped.action_masks().argmax())
    assert (env.unwrapped.game.moves, reward) == ([*game.moves, 34, 21, 54, 15, 27, 3], -1)
    assert game.after([34]).last_move == 34
    assert (things["forfeited"].result, things["forfeited"].forfeit_reason) == ("O", "left")
    things["vector"].step([10, 10])
    assert things["vector"].game(1).moves == [10, 49]
    assert things["own"].choose(Game("codingame")) == 46
    assert things["timed"].choose(game) in game.legal_moves()
    assert "cpu against random" in str(things["evaluation"])
    assert "cpu" in str(things["placement"])
    assert "value" in str(things["analysis"]).lower()


def pickled(name, release=2):
    return pickle.loads((FIXTURES / f"pickles-v{release}.pkl").read_bytes())[name]


@pytest.mark.parametrize(
    ("opponent", "moves"),
    [
        ("baselines", [72, 55, 3, 1, 4, 13, 30, 20, 60, 10, 31, 14, 33, 11]),
        ("searches", [0, 11, 33, 9, 27, 10, 30, 72, 54, 73]),
        ("function", [0, 1, 3, 2, 6, 9, 27, 10, 30, 11]),
        ("network", [0, 10, 30, 19, 57, 1, 3, 13, 31, 22]),
        ("model", [0, 10, 30, 18, 54, 11, 33, 1, 3, 19]),
    ],
)
def test_a_pickled_environment_of_the_third_release(opponent, moves):
    if opponent in ("network", "model"):
        pytest.importorskip("sb3_contrib")
    env = pickle.loads(pickled(opponent, release=3))
    for _ in range(3):
        env.step(env.unwrapped.action_masks().argmax())
    assert env.unwrapped.game.moves == moves


@pytest.mark.parametrize(
    ("opponent", "moves"),
    [
        ("baselines", [21, 54, 18, 55, 12, 27, 9, 28, 3]),
        ("substituted", [3, 0, 2, 6, 20, 60, 11, 33, 31]),
        ("network", [13, 31, 12, 27, 18, 54, 19, 57, 9]),
    ],
)
def test_a_pickled_environment_of_the_fourth_release(opponent, moves):
    if opponent == "network":
        pytest.importorskip("sb3_contrib")
    env = pickle.loads(pickled(opponent, release=4))
    for _ in range(3):
        env.step(env.unwrapped.action_masks().argmax())
    assert env.unwrapped.game.moves == [43, 30, 1, 14, 34, *moves]


@pytest.mark.filterwarnings("ignore::uttt_env.UtttWarning")
@pytest.mark.parametrize(
    ("opponent", "moves"),
    [
        ("source", [30, 0, 1, 3, 2, 6, 9]),
        ("isolated", [30, 0, 1, 3, 2, 6, 9]),
        ("onnx", [50, 60, 1, 3, 19, 57, 20]),
        ("trusted", [31, 3, 1, 4, 22, 57, 0]),
    ],
)
def test_a_pickled_environment_whose_opponent_is_a_file(opponent, moves):
    pytest.importorskip("sb3_contrib"), pytest.importorskip("onnxruntime")
    copy_pickled_opponents()
    env = pickle.loads(pickled(opponent, release="4-files"))
    for _ in range(3):
        env.step(env.unwrapped.action_masks().argmax())
    assert env.unwrapped.game.moves == [40, *moves]


def test_pickled_results_of_the_fourth_release():
    results = pickle.loads(pickled("results", release="4-files"))
    assert "line-builder against random" in str(results["evaluation"])
    assert [match.score for match in results["scorecard"].matches] == [1, 0]
    assert results["standings"].cross_table()["cpu"] == {"random": 0.5}
    assert "182 ± 493" in results["series"].text()
    assert results["export"].file == "out.pt"
    assert pickle.loads(pickled("played", release="4-files")).replayed(Rules()).result == "X"


def test_a_pickled_batch_of_the_fourth_release():
    pytest.importorskip("sb3_contrib")
    envs = pickle.loads(pickled("sb3", release=4))
    envs.step(envs.action_masks().argmax(axis=1))
    assert envs.get_attr("game")[1].moves == [78, 63, 36, 46, 76, 75, 54, 20]


def test_pickled_batches_of_the_third_release():
    vector = pickle.loads(pickled("vector", release=3))
    vector.step(vector.action_masks().argmax(axis=1))
    assert vector.game(1).moves == [40, 39, 27, 0]
    pytest.importorskip("sb3_contrib")
    envs = pickle.loads(pickled("sb3", release=3))
    envs.step(envs.action_masks().argmax(axis=1))
    assert envs.get_attr("game")[1].moves == [40, 39, 27, 0]


def test_pickled_results_and_settings_of_the_third_release():
    klent, ppo, alphazero, imitation = pickle.loads(pickled("hyperparameters", release=3))
    assert (klent.beta, ppo.gamma, alphazero.simulations, imitation.noise) == (1, 0.5, 3, 0.1)
    assert "run-v3-self/model.zip: ppo" in str(pickle.loads(pickled("training", release=3)))
    assert pickle.loads(pickled("found", release=3)).actions.tolist() == [48]


def test_pickled_environments_of_the_second_release():
    env, vector = pickle.loads(pickled("env")), pickle.loads(pickled("vector"))
    for _ in range(3):
        env.step(env.unwrapped.action_masks().argmax())
    assert env.unwrapped.game.moves == [34, 3, 18, 54, 11, 33, 19, 57, 0]
    assert (env.render_mode, "Last move" in env.render()) == ("ansi", True)
    vector.step(vector.action_masks().argmax(axis=1))
    assert (vector.game(1).moves, len(vector.render())) == ([40, 49, 57, 0], 2)


def test_a_pickled_environment_opens_with_the_core_package_alone():
    Path("env.pkl").write_bytes(pickled("core"))
    code = """
import pickle, sys
env = pickle.load(open("env.pkl", "rb"))
for _ in range(3):
    env.step(env.unwrapped.action_masks().argmax())
print(env.unwrapped.game.moves, "uttt_agents" in sys.modules)
"""
    assert python("-c", code) == "[0, 18, 54, 11, 33, 1, 3, 9] False\n"


def test_pickled_environments_of_the_extras():
    pytest.importorskip("sb3_contrib"), pytest.importorskip("pettingzoo")
    envs, two_sided = pickle.loads(pickled("sb3")), pickle.loads(pickled("aec"))
    envs.step(envs.action_masks().argmax(axis=1))
    assert envs.get_attr("game")[0].moves == [40, 30, 0, 1]
    two_sided.step(30)
    assert (two_sided.game.moves, two_sided.render()) == ([40, 30], None)


def test_pickled_results_and_settings_of_the_second_release():
    def thing(name):
        return pickle.loads(pickled(name))

    assert thing("games").position_keys()[0] == 8442085605864989321
    (games := thing("games")).restart(random_opening=4)
    assert games.draw_streams().shape == (len(games), 1)
    assert thing("opinion").probabilities[~thing("batch").observe()[1]].sum() == 0
    assert thing("exam").accuracy == pytest.approx(0.35176, abs=1e-5)
    klent, ppo = thing("hyperparameters")
    assert (klent.beta, ppo.gamma) == (1, 0.5)
    for name in "exam", "analysis", "review", "comparison", "training":
        assert "standard" in str(thing(name))
    assert thing("summary").games == 0
