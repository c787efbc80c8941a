import itertools
from collections import Counter

import gymnasium
import numpy as np
import pytest

from support import ENV_ID, Counting
from uttt_agents import make_agent
from uttt_env import OptionError, UtttError

pytest.importorskip("sb3_contrib")
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common import env_util
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, EveryNTimesteps
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor
from torch import nn

from uttt_agents.sb3 import BoardPolicy, SelfPlayCallback
from uttt_agents.sb3.self_play import MOST_PAST_SELVES
from uttt_env.sb3 import make_vec_env

SHORT = {"n_steps": 8, "batch_size": 8, "n_epochs": 1, "seed": 0, "device": "cpu"}


class EachStep(BaseCallback):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def _on_step(self):
        self.function(self.training_env)
        return True


def likes_the_last_cell():
    network = nn.Sequential(nn.Flatten(), nn.Linear(486, 81))
    network[1].bias.data = 100 * torch.arange(81.0)
    return network


def subprocesses():
    return env_util.make_vec_env(ENV_ID, 2, vec_env_cls=SubprocVecEnv)


@pytest.mark.parametrize(
    "make_env",
    [
        lambda: make_vec_env(4),
        lambda: VecMonitor(make_vec_env(4, observation="dict")),
        lambda: gymnasium.make(ENV_ID),
        lambda: gymnasium.wrappers.TransformReward(gymnasium.make(ENV_ID), lambda r: r / 2),
        lambda: env_util.make_vec_env(ENV_ID, 2, vec_env_cls=DummyVecEnv),
        subprocesses,
    ],
)
def test_the_model_replies_while_it_learns_and_then_the_cpu_is_back(make_env):
    arguments = {"network": likes_the_last_cell}
    model = MaskablePPO(BoardPolicy, make_env(), policy_kwargs=arguments, **SHORT)
    games = []
    model.learn(8, [SelfPlayCallback(), EachStep(lambda env: games.extend(env.get_attr("game")))])
    for game in games:
        assert game.moves == [max(before.legal_moves()) for before in game.history()[:-1]]
    assert max(len(game.moves) for game in games) >= 8
    assert {opponent.name for opponent in opponents_of(model.env)} == {"cpu"}
    model.env.close()


def opponents_of(envs):
    """Those that reply now."""
    if isinstance(envs.unwrapped, SubprocVecEnv | DummyVecEnv):
        return [each for one in envs.get_attr("_episodes") for each in one.options.opponents]
    return envs.unwrapped._episodes.options.opponents


def interrupt_after(steps):
    counted = itertools.count(1)

    def count(_envs):
        if next(counted) == steps:
            raise KeyboardInterrupt

    return EachStep(count)


def replies_that_are_not_the_cpus(games):
    cpu = make_agent("cpu")
    turns = (pair for game in games for pair in zip(game.history(), game.moves, strict=False))
    return sum(before.to_move == "O" and move != cpu.choose(before) for before, move in turns)


def model_of_the_last_cell(env):
    return MaskablePPO(BoardPolicy, env, policy_kwargs={"network": likes_the_last_cell}, **SHORT)


@pytest.mark.parametrize(
    "make_env", [lambda: make_vec_env(4), lambda: gymnasium.make(ENV_ID), subprocesses]
)
def test_the_cpu_is_back_after_an_interrupt_and_after_an_event_callback(make_env):
    model = model_of_the_last_cell(env := make_env())

    def assert_is_evaluated_against_the_cpu():
        games = []

        def note(variables, _globals):
            games.extend(variables["env"].get_attr("game"))

        evaluate_policy(model, env, 4, callback=note, warn=False)
        assert (len(games) > 10, replies_that_are_not_the_cpus(games)) == (True, 0)

    with pytest.raises(KeyboardInterrupt):
        model.learn(1000, [SelfPlayCallback(), interrupt_after(3)])
    assert_is_evaluated_against_the_cpu()
    model.learn(8, EveryNTimesteps(5, CallbackList([SelfPlayCallback()])))
    for game in model.env.get_attr("game"):
        assert game.moves == [max(before.legal_moves()) for before in game.history()[:-1]]
    assert_is_evaluated_against_the_cpu()
    model.env.close()


@pytest.mark.parametrize("make_env", [make_vec_env, lambda _, **o: gymnasium.make(ENV_ID, **o)])
def test_after_an_interrupt_learn_meets_the_environments_opponent(make_env):
    model = model_of_the_last_cell(make_env(1, opponent=(own := Counting())))
    with pytest.raises(KeyboardInterrupt):
        model.learn(1000, [interrupt_after(3), SelfPlayCallback()])
    assert own.batches == []
    model.learn(8, reset_num_timesteps=False)
    assert len(own.batches) >= 7  # SB3 makes the first move from a stale observation


def test_self_play_goes_on_after_a_time_limit():
    env = gymnasium.make(ENV_ID, max_episode_steps=3, opponent=(own := Counting()))
    model_of_the_last_cell(env).learn(16, SelfPlayCallback())
    assert own.batches == []


def test_a_stock_policy_replies_legally_too():
    envs = make_vec_env(4, illegal_move="random")
    assert PPO("MlpPolicy", envs, **SHORT).learn(128, SelfPlayCallback()).num_timesteps == 128


def test_a_stock_policy_that_has_just_trained_can_become_a_past_self():
    model = MaskablePPO("MlpPolicy", make_vec_env(4), **SHORT).learn(32)
    callback = SelfPlayCallback(past_share=0.5)
    assert model.learn(32, callback).num_timesteps == 32
    assert len(callback._past_selves) == 1


def test_each_opponent_gets_its_share():
    other, seen = Counting(), []
    callback = SelfPlayCallback(["cpu", other], opponent_share=0.2, past_share=0.3)
    model = MaskablePPO(BoardPolicy, make_vec_env(64), **SHORT | {"batch_size": 512})
    model.learn(1, [callback, EachStep(lambda envs: seen.append(opponents_of(envs)))])
    counts = Counter(agent.name for agent in seen[0])
    assert counts == {"sample:self": 5, "sample:past self": 3, "cpu": 1, other.name: 1}


def test_past_selves_are_frozen_and_bounded(monkeypatch):
    monkeypatch.setattr("uttt_agents.sb3.self_play._STEPS_BETWEEN_RENEWALS", 1)
    monkeypatch.setattr("uttt_agents.sb3.self_play._RENEWALS_BETWEEN_PAST_SELVES", 1)
    callback = SelfPlayCallback(past_share=0.5)
    MaskablePPO(BoardPolicy, make_vec_env(1), **SHORT).learn(MOST_PAST_SELVES + 16, callback)
    first, *_, last = (each.inner.module.heads.weight for each in callback._past_selves)
    assert (len(callback._past_selves), first.equal(last)) == (MOST_PAST_SELVES, False)


def test_the_seed_fixes_the_weights():
    def weights():
        model = MaskablePPO(BoardPolicy, make_vec_env(4, random_opening=(0, 30)), **SHORT)
        return model.learn(96, SelfPlayCallback("random", 0.2, 0.2)).policy.parameters_to_vector()

    np.testing.assert_array_equal(weights(), weights())


def test_an_interrupted_model_saves_and_goes_on():
    def interrupt(_envs):
        if model.num_timesteps > 40:
            raise KeyboardInterrupt

    cpu, threads = Counting(), torch.get_num_threads()
    envs = make_vec_env(4, opponent=cpu)
    model = MaskablePPO(BoardPolicy, envs, **SHORT)
    with pytest.raises(KeyboardInterrupt):
        model.learn(1000, [SelfPlayCallback(), EachStep(interrupt)])
    model.save("model")
    loaded = MaskablePPO.load("model", envs).learn(
        32, SelfPlayCallback(), reset_num_timesteps=False
    )
    assert (loaded.num_timesteps, cpu.batches, envs.opponent) == (76, [], cpu)
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"opponent_share": 0.1}, "needs opponents"),
        ({"past_share": 2}, "past_share must be"),
        ({"opponents": "cpu", "opponent_share": 0.6, "past_share": 0.6}, "more than 1"),
        ({"opponents": "nobody"}, "unknown agent"),
    ],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(UtttError, match=cause):
        PPO(BoardPolicy, make_vec_env(1), **SHORT).learn(1, SelfPlayCallback(**arguments))


def test_another_game_is_refused():
    with pytest.raises(OptionError, match="is for Ultimate Tic-Tac-Toe"):
        PPO("MlpPolicy", "CartPole-v1").learn(1, SelfPlayCallback())
