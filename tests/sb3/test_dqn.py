import gymnasium
import numpy as np
import pytest

from support import ENV_ID
from uttt_agents import evaluate, export, make_agent
from uttt_env import Batch, Games, OptionError

pytest.importorskip("sb3_contrib")
import torch
from stable_baselines3.common.vec_env import VecNormalize

import zoo
from uttt_agents.layers import BoardNetwork
from uttt_agents.sb3 import BoardPolicy, MaskedDQN, SelfPlayCallback
from uttt_env.sb3 import make_vec_env

SHORT = {"learning_starts": 64, "batch_size": 16, "train_freq": 4, "seed": 0}
POSITIONS = Batch.of(Games(50, random_opening=(0, 30), seed=0))


@pytest.mark.long
def test_masked_dqn_learns_with_its_defaults():
    model = MaskedDQN(env=make_vec_env(256, agent="random", random_opening=(0, 30)), seed=0)
    model.learn(50_000, SelfPlayCallback())
    assert evaluate(model, "mcts:10", games=400).interval[0] > 0.6


@pytest.mark.parametrize("observation", ["planes", "flat", "dict"])
@pytest.mark.parametrize("policy", ["BoardPolicy", "MlpPolicy"])
def test_masked_dqn_plays_legally_live_saved_and_exported(policy, observation):
    envs = make_vec_env(8, observation=observation, illegal_move="raise")
    model = MaskedDQN(policy, envs, **SHORT).learn(400, SelfPlayCallback())
    model.save("model.zip")
    export("model.zip", "model.onnx")
    moves = make_agent(model).act(POSITIONS)
    assert POSITIONS.observe()[1][np.arange(50), moves].all()
    for saved in MaskedDQN.load("model.zip"), "model.zip", "model.onnx":
        assert make_agent(saved).act(POSITIONS).tolist() == moves.tolist()
    loaded = MaskedDQN.load("model.zip", envs)
    assert loaded.learn(64, SelfPlayCallback(), reset_num_timesteps=False).num_timesteps > 400


@pytest.mark.parametrize("policy", [BoardPolicy, "MlpPolicy"])
def test_the_targets_maximum_is_over_the_legal_moves(policy):
    planes, masks = POSITIONS.observe()
    values = MaskedDQN(policy, make_vec_env(1), device="cpu").q_net_target(torch.as_tensor(planes))
    assert ((values > -1000).numpy() == masks).all()


def test_each_game_explores_by_itself_among_its_legal_moves():
    model = MaskedDQN(env=gymnasium.make(ENV_ID), seed=0)
    planes, masks = Games(1, random_opening=1, seed=0).observe()
    model.exploration_rate, best = 0.5, model.predict(planes[0], deterministic=True)[0]
    moves = model.predict(planes.repeat(2000, axis=0))[0]
    assert set(moves) == set(np.flatnonzero(masks[0]))
    assert (moves == best).mean() == pytest.approx(0.5 + 0.5 / masks.sum(), abs=0.04)
    assert model.predict(planes[0])[0].shape == best.shape == ()


@pytest.mark.parametrize("network", [BoardNetwork, zoo.Plain])
def test_a_dqns_network_plays_the_same_moves_without_its_model(network):
    arguments = {"network": network}
    model = MaskedDQN(env=make_vec_env(8), policy_kwargs=arguments, **SHORT).learn(400)
    model.policy.save("policy.pth")
    for alone in model.policy.network, type(model.policy).load("policy.pth").network:
        assert (
            make_agent(alone).act(POSITIONS).tolist() == make_agent(model).act(POSITIONS).tolist()
        )


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: MaskedDQN(make_vec_env(1)), "an environment goes in env="),
        (lambda: MaskedDQN("CnnPolicy", make_vec_env(1)), "'BoardPolicy' or 'MlpPolicy'"),
        (MaskedDQN, "needs an environment"),
        (lambda: MaskedDQN(env="CartPole-v1"), "is for Ultimate Tic-Tac-Toe"),
        (lambda: MaskedDQN(env=VecNormalize(make_vec_env(2, observation="box"))), "normalised"),
    ],
)
def test_bad_input(make, cause):
    with pytest.raises(OptionError, match=cause):
        make().learn(1)
