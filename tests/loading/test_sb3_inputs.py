"""A saved SB3 model plays as its live self did, or is refused with the cause and the way out."""

import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from linear import batch
from support import ENV_ID, FIXTURES
from uttt_agents import evaluate, export, make_agent, tournament
from uttt_env import AgentError, FileError

pytest.importorskip("sb3_contrib")
import onnx
import torch
from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from uttt_env.sb3 import make_vec_env


def normalised(seed=0, observation="box", callback=None, **options):
    envs = VecNormalize(make_vec_env(8, seed=seed, observation=observation), **options)
    policy = "MlpPolicy" if observation == "box" else "MultiInputPolicy"
    model = MaskablePPO(policy, envs, n_steps=32, n_epochs=1, seed=seed)
    return model.learn(256, callback), envs


def dqn(kind=DQN, envs=None):
    envs = envs or make_vec_env(8, seed=0, observation="box", illegal_move="random")
    return kind("MlpPolicy", envs, buffer_size=400, seed=0, device="cpu").learn(200)


def moves(agent):
    return make_agent(agent).act(batch()).tolist()


def live_moves(model, observation="box"):
    seen, masks = batch().observe(observation)
    seen = model.get_vec_normalize_env().normalize_obs(seen)
    return model.predict(seen, action_masks=masks, deterministic=True)[0].tolist()


def test_a_live_model_plays_with_its_normalisation():
    model, _ = normalised()
    assert moves(model) == live_moves(model)
    assert make_agent(model).opinion(batch()).probabilities.argmax(1).tolist() == moves(model)
    assert evaluate(model, games=2).warnings == []


@pytest.mark.parametrize(
    "name", ["vec_normalize.pkl", "model.pkl", "model_vecnormalize.pkl", "Id-v0/vecnormalize.pkl"]
)
def test_a_saved_model_finds_its_own_statistics_among_others(name):
    model, envs = normalised()
    Path("logs/Id-v0").mkdir(parents=True)
    model.save("logs/model"), envs.save(f"logs/{name}")
    normalised(seed=1)[1].save("logs/another_vecnormalize.pkl")
    assert moves("logs") == moves("legal:logs/model.zip") == live_moves(model)
    assert evaluate("logs", games=2).warnings == []


def test_an_export_and_a_model_of_dicts_play_with_their_statistics():
    model, envs = normalised(observation="torchrl", norm_obs_keys=["observation"])
    model.save("model"), envs.save("vecnormalize.pkl")
    assert export("model.zip", "shared.onnx").warnings == []
    assert moves("model.zip") == moves("shared.onnx") == live_moves(model, "torchrl")


def test_a_saved_model_can_be_copied_with_its_statistics():
    model, envs = normalised()
    model.save("model"), envs.save("vecnormalize.pkl")
    for name in "model.zip", "trusted:model.zip":
        assert moves(pickle.loads(pickle.dumps(make_agent(name)))) == live_moves(model)
        assert tournament([name, "random"], games=2).matches[0].games == 2


def test_each_checkpoint_has_the_statistics_of_its_step():
    normalised(callback=CheckpointCallback(16, "logs", save_vecnormalize=True))
    for steps in 128, 256:
        envs = VecNormalize.load(
            f"logs/rl_model_vecnormalize_{steps}_steps.pkl", make_vec_env(8, observation="box")
        )
        name = f"logs/rl_model_{steps}_steps.zip"
        assert moves(name) == live_moves(MaskablePPO.load(name, envs))
        assert list(make_agent(name).caveats) == []


@pytest.mark.parametrize("later", ["Id-v0/vecnormalize.pkl", "best_model_vecnormalize.pkl"])
def test_later_statistics_such_as_rl_zoos_have_to_be_named(uttt, later):
    model, envs = normalised()
    Path("Id-v0").mkdir(), Path("Id-v0/config.yml").touch()
    model.save("best_model")
    model.learn(256), envs.save(later)
    name = uttt("eval", "best_model").error.rpartition("by naming ")[2]
    assert name == f"best_model.zip:{Path(later)}"
    for spelling in name, f"trusted:best_model:{Path(later).resolve()}":
        assert moves(spelling) == live_moves(MaskablePPO.load("best_model", envs))


def test_statistics_that_cannot_be_checked_have_to_be_named(uttt):
    model, envs = normalised()
    model.set_env(envs), model.save("model"), envs.save("vecnormalize.pkl")
    assert "by naming model.zip:vecnormalize.pkl" in uttt("eval", "model").error
    assert moves("model.zip:vecnormalize.pkl") == live_moves(model)


def test_named_statistics_that_do_not_apply(uttt):
    normalised()[0].save("model"), dqn().save("plain")
    normalised(observation="torchrl", norm_obs_keys=["observation"])[1].save("other.pkl")
    assert "another form of observation" in uttt("eval", "model:other.pkl").error
    assert "none.pkl: cannot read" in uttt("eval", "model:none.pkl").error
    assert "was not trained under VecNormalize" in uttt("eval", "plain:other.pkl").error


def test_without_its_own_statistics_a_model_is_refused():
    model, envs = normalised()
    model.save("model")
    with pytest.raises(FileError, match=r"none are beside it.*model_vecnormalize\.pkl"):
        make_agent("model.zip")
    normalised(seed=1)[1].save("vecnormalize.pkl")
    with pytest.raises(FileError, match=r"those in vecnormalize\.pkl are not its own"):
        make_agent("model.zip")
    Path("vecnormalize.pkl").write_bytes(b"cut")
    with pytest.raises(FileError, match=r"vecnormalize\.pkl are damaged"):
        make_agent("model.zip")
    for raw in None, envs.venv:
        with pytest.raises(AgentError, match=r"env=VecNormalize\.load"):
            make_agent(MaskablePPO.load("model", raw))


def test_a_normalised_dqn_needs_its_statistics_too():
    model = dqn(envs=VecNormalize(make_vec_env(8, seed=0, observation="box")))
    model.save("model")
    with pytest.raises(FileError, match="VecNormalize"):
        make_agent("model.zip")
    model.get_vec_normalize_env().save("vecnormalize.pkl")
    assert moves("model.zip") == moves(model)


@pytest.mark.parametrize("learn", [dqn, lambda: normalised(norm_obs=False)[0]])
def test_a_dqn_and_normalised_rewards_need_no_statistics(learn):
    model = learn()
    model.save("model")
    assert moves("model.zip") == moves(model)
    assert [list(make_agent(each).caveats) for each in (model, "model.zip")] == [[], []]


def single(wrapper, *arguments):
    env = gymnasium.make(ENV_ID, observation="box")
    return getattr(gymnasium.wrappers, wrapper)(env, *arguments)


def ppo(env, steps=0):
    model = MaskablePPO("MlpPolicy", env, n_steps=8, batch_size=8, n_epochs=1)
    return model.learn(steps) if steps else model


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: RecurrentPPO("MlpLstmPolicy", ENV_ID), "is recurrent.*evaluate_policy"),
        (
            lambda: ppo(VecFrameStack(make_vec_env(2, observation="box"), 4)),
            "4 stacked frames.*evaluate_policy",
        ),
        (lambda: ppo(single("FrameStackObservation", 3)), "3 stacked frames"),
        (lambda: ppo(single("RescaleObservation", -1, 1)), "rescaled.*in a function"),
        (lambda: ppo(single("NormalizeObservation"), 8), "rescaled"),
        (lambda: ppo(single("TransformObservation", lambda x: x / 2, None), 8), "rescaled"),
        (lambda: ppo(single("ReshapeObservation", (6, 81))), r"\(6, 81\).*in a function"),
    ],
)
def test_inputs_that_an_agent_cannot_give_are_refused(make, cause):
    model = make()
    model.save("model")
    for agent in model, "model.zip":
        with pytest.raises(AgentError, match=cause):
            make_agent(agent)


def test_wider_bounds_around_the_same_observations_are_fine():
    space = gymnasium.spaces.Box(-1, 1, (6, 9, 9))
    ppo(single("TransformObservation", lambda x: x, space), 8).save("model")
    assert evaluate("model.zip", games=2).warnings == []


@pytest.mark.parametrize("kind", [DQN, QRDQN])
def test_a_dqns_policy_follows_its_action_values(kind):
    model, (planes, masks) = dqn(kind), batch().observe("box")
    with torch.no_grad():
        seen = torch.tensor(planes)
        q = model.q_net(seen) if kind is DQN else model.quantile_net(seen).mean(dim=1)
    q = np.where(masks, q.numpy(), -np.inf)
    export(model, "dqn.onnx")
    assert [each.name for each in onnx.load("dqn.onnx").graph.output] == ["logits", "values"]
    for agent in model, "dqn.onnx":
        probabilities, values = make_agent(agent).opinion(batch())
        assert probabilities[q < q.max(axis=1, keepdims=True) - 0.1].max(initial=0) < 0.01
        assert values == pytest.approx(q.max(axis=1), abs=0.04)


def test_a_released_dqn_exports_policy_follows_its_action_values():
    agent = make_agent(FIXTURES / "export-v1-dqn.onnx")
    assert agent.opinion(batch()).probabilities.max(axis=1).mean() > 0.7
    assert list(agent.caveats) == []
