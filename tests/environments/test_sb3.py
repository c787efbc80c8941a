import pickle
import warnings

import gymnasium
import numpy as np
import pytest

from support import ENV_ID, SUPER_ID, Counting, assert_same, random_game
from uttt_env import InvalidActionError, OptionError, make_agent, sample_legal_actions

pytest.importorskip("sb3_contrib")
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy as evaluate_masked
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3 import PPO
from stable_baselines3.common import env_util
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

from uttt_env.sb3 import make_vec_env

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("env_id", [ENV_ID, SUPER_ID])
@pytest.mark.parametrize("seat", ["X", "O"])
@pytest.mark.parametrize("opponent", ["cpu", "random", "line-builder"])
@pytest.mark.parametrize("observation", ["planes", "flat", "dict"])
def test_sb3s_checker_has_no_complaint(env_id, seat, opponent, observation):
    env = gymnasium.make(env_id, agent=seat, opponent=opponent, observation=observation)
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        check_env(env)
    assert [str(warning.message) for warning in told] == []


def plain(results):
    """DummyVecEnv returns dict observations as an OrderedDict."""
    return dict(results) if isinstance(results, dict) else results


@pytest.mark.parametrize(
    ("observation", "illegal_move"),
    [("planes", "lose"), ("flat", "lose"), ("dict", "lose"), ("box", "random")],
)
@pytest.mark.parametrize("opponent", ["random", ["cpu", Counting()]])
def test_our_vec_env_equals_dummy_vec_env(observation, illegal_move, opponent):
    options = {"observation": observation, "opponent": opponent, "agent": "random"}
    options["illegal_move"] = illegal_move
    ours = make_vec_env(5, **options)
    theirs = DummyVecEnv([lambda: gymnasium.make(ENV_ID, **options)] * 5)
    rng = np.random.default_rng(0)
    for starts in None, [{}, {"position": random_game(1, plies=9).position()}, {}, {}, {}]:
        for envs in ours, theirs:
            envs.seed(7)
            envs.set_options(starts)
        assert_same(ours.reset(), plain(theirs.reset()))
        for _ in range(70):
            masks = get_action_masks(ours)
            assert_same(masks, get_action_masks(theirs))
            actions = sample_legal_actions(masks, rng)
            actions[rng.random(5) < 0.01] = 40
            assert_same(list(ours.step(actions)), list(map(plain, theirs.step(actions))))
            assert_same(ours.reset_infos, theirs.reset_infos)


def test_attributes_and_methods():
    envs = make_vec_env(3, seed=0, render_mode="rgb_array")
    assert is_masking_supported(envs)
    assert not envs.has_attr("nothing")
    assert envs.env_is_wrapped(Monitor) == [False] * 3
    envs.reset()
    envs.env_method("set_opponent", lambda _, mask: np.flatnonzero(mask)[-1])
    envs.step(np.array([40, 40, 0]))
    assert [game.moves for game in envs.get_attr("game", [0, 2])] == [[40, 50], [0, 20]]
    assert envs.env_method("action_masks", indices=1)[0].sum() == 9
    assert envs.render().shape == (768, 768, 3)
    assert envs.get_attr("metadata")[0]["render_fps"] == envs.metadata["render_fps"] == 4
    envs.set_attr("note", 5, 1)
    assert envs.get_attr("note", 1) == [5]
    with pytest.raises(OptionError, match="set_opponent"):
        envs.set_attr("opponent", "random")
    with pytest.raises(InvalidActionError, match=r"actions\[2\]"):
        envs.step(np.array([0, 0, 99]))


def test_the_listed_masks_stack_as_any_list_would():
    envs = make_vec_env(4, seed=0, random_opening=3)
    envs.reset()
    rows, masks = envs.env_method("action_masks"), envs.action_masks()
    envs.step(masks.argmax(axis=1))
    for order in [0, 1, 2, 3], [0, 2, 1, 3], [1, 0, 2, 3], [0, 0, 0, 0], [0, 1]:
        assert_same(np.stack([rows[game] for game in order]), masks[order])
    assert_same(np.stack(rows, axis=1), masks.T)
    assert_same(np.stack([~row for row in rows]), ~masks)
    assert_same(pickle.loads(pickle.dumps(rows)), list(masks))
    assert type(rows[0].sum()) is type(masks[0].sum())
    np.stack(rows)[:] = False
    rows[1][:] = masks[1] = True
    assert_same(np.stack(rows), masks)


def test_a_seed_waits_for_the_next_reset():
    first, second = (make_vec_env(4, seed=1, opponent="random") for _ in range(2))
    first.reset(), second.reset()
    second.seed(2)
    assert_same(first.step(np.full(4, 40)), second.step(np.full(4, 40)))


@pytest.mark.parametrize(
    "make",
    [
        lambda: VecMonitor(make_vec_env(4)),
        lambda: Monitor(gymnasium.make(ENV_ID)),
        lambda: env_util.make_vec_env(ENV_ID, 2),
    ],
)
def test_maskable_ppo_finds_the_masks_and_the_success_rate(make):
    model = MaskablePPO("MlpPolicy", make(), n_steps=64, n_epochs=1, seed=0).learn(64)
    assert len(model.ep_success_buffer) > 0
    _, lengths = evaluate_masked(model, make(), 4, return_episode_rewards=True)
    assert min(lengths) >= 9


def test_evaluation_without_masks_comes_to_an_end():
    envs = VecMonitor(make_vec_env(2))
    assert evaluate_policy(PPO("MlpPolicy", envs, seed=0), envs, 4)[0] == -1


def test_a_model_loaded_into_another_environment_takes_its_rules():
    MaskablePPO("MlpPolicy", gymnasium.make(ENV_ID)).save("model")
    model = MaskablePPO.load("model", env=gymnasium.make(SUPER_ID))
    assert str(make_agent(model).rules) == "super"


def test_n_envs_is_accepted_for_num_envs():
    assert make_vec_env(n_envs=3, seed=0).reset().shape == (3, 6, 9, 9)
    for arguments in {}, {"num_envs": ENV_ID, "n_envs": 3}:
        with pytest.raises(OptionError, match="number of games once"):
            make_vec_env(**arguments)


def test_get_attr_gives_the_options_as_dummy_vec_env_does():
    opponent = make_agent("line-builder")
    options = {"opponent": opponent, "agent": "O", "random_opening": (1, 3), "rules": "super"}
    options |= {"observation": "flat", "illegal_move": "random", "render_mode": "ansi"}
    ours = make_vec_env(2, **options)
    theirs = DummyVecEnv([lambda: gymnasium.make(ENV_ID, **options)] * 2)
    for name in options:
        assert (ours.has_attr(name), ours.get_attr(name)) == (True, theirs.get_attr(name)), name
    for envs in ours, theirs:
        envs.env_method("set_opponent", "random")
    assert ours.get_attr("opponent") == theirs.get_attr("opponent") == ["random"] * 2
