"""Setting an option on an environment acts or is refused, on every interface."""

import gymnasium
import numpy as np
import pytest

import uttt_env
from support import ENV_ID
from uttt_env import OptionError, UltimateTicTacToeEnv, UtttWarning


def last_legal(observation, mask):
    return np.flatnonzero(mask)[-1]


def make(interface):
    if interface == "sb3":
        pytest.importorskip("sb3_contrib")
        return uttt_env.sb3.make_vec_env(1)
    if interface == "aec":
        pytest.importorskip("pettingzoo")
        return uttt_env.aec.env().unwrapped
    return (gymnasium.make if interface == "single" else gymnasium.make_vec)(ENV_ID).unwrapped


@pytest.mark.parametrize("interface", ["single", "vector", "sb3"])
def test_setting_the_opponent_acts(interface):
    env = make(interface)
    env.opponent = last_legal
    env.reset()
    observation = env.step(40 if interface == "single" else np.array([40]))[0]
    assert (observation.reshape(6, 81)[1].argmax(), env.opponent) == (50, last_legal)
    with pytest.raises(OptionError, match="unknown agent"):
        env.opponent = "nobody"


def test_gymnasiums_own_way_to_set_reaches_the_environment():
    envs = gymnasium.make_vec(ENV_ID, 1, "sync")
    envs.set_attr("opponent", last_legal)
    envs.reset(), envs.step([40])
    assert envs.get_attr("game")[0].moves == [40, 50]


@pytest.mark.parametrize("interface", ["single", "vector", "sb3", "aec"])
def test_the_render_mode_acts_and_the_other_options_are_refused(interface):
    env = make(interface)
    env.render_mode = "rgb_array"
    env.reset()
    assert np.shape(env.render())[-3:] == (384, 384, 3)
    changes = {"rules": "super", "agent": "O", "random_opening": 4, "illegal_move": "raise"}
    for name, value in (changes | {"observation": "flat"}).items():
        with pytest.raises(OptionError, match=f"{name} is fixed; only set_opponent"):
            setattr(env, name, value)
    with pytest.raises(OptionError, match="unknown render_mode"):
        env.render_mode = "pygame"
    assert (env.render_mode, env.random_opening) == ("rgb_array", 0)


def test_a_subclass_keeps_attributes_of_its_own_with_a_warning():
    class Remembering(UltimateTicTacToeEnv):
        def __init__(self):
            self.agent = "mine"
            super().__init__(render_mode="ansi")
            self.render_mode = "ansi"

    env = Remembering()
    with pytest.warns(UtttWarning, match="setting observation changes no option"):
        env.observation = env.reset()[0]
    assert (env.agent, env.observation.shape) == ("mine", (6, 9, 9))
