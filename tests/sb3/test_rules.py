"""A model is saved with the rules that it last learned under."""

import gymnasium
import pytest

from support import SUPER_ID
from uttt_agents import make_agent

pytest.importorskip("sb3_contrib")
from sb3_contrib import MaskablePPO
from stable_baselines3.common import env_util
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.vec_env import SubprocVecEnv

from uttt_agents.sb3 import BoardPolicy, MaskedDQN, ScoreCallback, SelfPlayCallback
from uttt_env.sb3 import make_vec_env

SHORT = {"n_steps": 8, "batch_size": 8, "n_epochs": 1}


def saved_rules(model):
    model.save("model")
    return str(make_agent("model.zip").rules)


@pytest.mark.parametrize("policy", [BoardPolicy, "MlpPolicy"])
@pytest.mark.parametrize(
    "other_env", [lambda: make_vec_env(1, rules="super"), lambda: gymnasium.make(SUPER_ID)]
)
def test_a_model_takes_its_environments_rules_after_load_and_set_env(policy, other_env):
    first_env = make_vec_env(1)
    model = MaskablePPO(policy, first_env, **SHORT).learn(8)
    assert saved_rules(model) == "standard"
    loaded = MaskablePPO.load("model", other_env())
    assert saved_rules(loaded.learn(8, reset_num_timesteps=False)) == "super"
    model.set_env(other_env())
    assert saved_rules(model.learn(8)) == "super"
    assert saved_rules(MaskablePPO(policy, first_env, **SHORT)) == "standard"


def test_a_model_takes_its_environments_rules_under_subproc_vec_env():
    envs = env_util.make_vec_env(SUPER_ID, 1, vec_env_cls=SubprocVecEnv)
    for model, callback in [
        (MaskablePPO(BoardPolicy, make_vec_env(1), **SHORT), None),
        (MaskedDQN(env=make_vec_env(1), learning_starts=0), None),
        (MaskablePPO("MlpPolicy", make_vec_env(1), **SHORT), SelfPlayCallback()),
        (MaskablePPO("MlpPolicy", make_vec_env(1), **SHORT), ScoreCallback(games=2)),
    ]:
        model.set_env(envs)
        assert saved_rules(model.learn(8, callback)) == "super"
    envs.close()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_evaluation_under_other_rules_changes_nothing():
    callback = EvalCallback(make_vec_env(1, rules="super"), eval_freq=4, n_eval_episodes=1)
    model = MaskablePPO(BoardPolicy, make_vec_env(1), **SHORT)
    assert saved_rules(model.learn(8, callback)) == "standard"
