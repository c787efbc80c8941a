"""`BoardPolicy` and `ppo_settings` in a user's own script."""

import copy
import runpy

import gymnasium
import numpy as np
import pytest

from support import ENV_ID, ROOT
from uttt_agents import evaluate, export, make_agent
from uttt_env import AgentError, Batch, FileError, Games, OptionError

pytest.importorskip("sb3_contrib")
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.vec_env import VecFrameStack, VecMonitor, VecNormalize
from torch import nn

import zoo
from uttt_agents.layers import BoardNetwork, Tactics
from uttt_agents.networks.muon import Muon, parameter_groups
from uttt_agents.sb3 import BoardPolicy, MaskedDQN, SelfPlayCallback, ppo_settings
from uttt_agents.sb3.policy import with_auxiliary_loss
from uttt_env.sb3 import make_vec_env

SHORT = {"n_steps": 8, "batch_size": 32, "n_epochs": 1}
POSITIONS = Batch.of(Games(20, random_opening=(0, 30), seed=0))


def short_model(envs=None, **policy_kwargs):
    envs = envs or make_vec_env(8, illegal_move="raise")
    return MaskablePPO(BoardPolicy, envs, policy_kwargs=policy_kwargs, seed=0, **SHORT)


def policy_only():
    return nn.Sequential(Tactics(), nn.Flatten(), nn.Linear(Tactics.planes * 81, 81))


def probabilities(agent):
    return make_agent(agent).opinion(POSITIONS).probabilities


def interval_after_self_play(count, **policy_kwargs):
    envs = make_vec_env(count, agent="random", random_opening=(0, 30))
    model = MaskablePPO(
        BoardPolicy, envs, policy_kwargs=policy_kwargs, seed=0, **ppo_settings(envs)
    )
    model.learn(60_000, callback=SelfPlayCallback())
    return evaluate(model, "mcts:10", games=400).interval


@pytest.mark.long
def test_the_script_learns():
    assert interval_after_self_play(512)[0] > 0.6


@pytest.mark.long
def test_a_users_network_learns_and_does_so_faster_with_guidance():
    example = runpy.run_path(ROOT / "examples/my_network.py")["Net"]

    def network():
        return nn.Sequential(Tactics(), example(planes=Tactics.planes))

    guided = interval_after_self_play(256, network=network)
    plain = interval_after_self_play(256, network=network, guidance=0)
    assert guided[0] > max(0.6, plain[1])


@pytest.mark.parametrize("observation", ["planes", "flat", "dict", "box", "torchrl", "tianshou"])
@pytest.mark.parametrize(
    ("algorithm", "settings"), [(MaskablePPO, SHORT), (PPO, SHORT), (A2C, {"n_steps": 8})]
)
def test_every_algorithm_plays_legally_in_every_format(algorithm, settings, observation):
    envs = make_vec_env(8, observation=observation, illegal_move="raise")
    model = algorithm(BoardPolicy, envs, seed=0, **settings)
    before = probabilities(model)
    model.learn(320).save("model")
    assert abs(probabilities(model) - before).max() > 1e-5
    for saved in algorithm.load("model"), "model.zip":
        np.testing.assert_allclose(probabilities(saved), probabilities(model), atol=1e-6)
        assert evaluate(saved, games=4).illegal_moves == 0


def test_samples_follow_the_distribution_and_the_callers_masks():
    policy = short_model(network=policy_only).policy.cpu()
    policy.network[2].bias.data = torch.randn(81)
    planes, masks = POSITIONS.observe()
    many, allowed = np.repeat(planes[:1], 4000, axis=0), masks[:1].astype(bool)
    allowed[0, allowed[0].argmax()] = False
    drawn = policy.predict(many, action_masks=allowed.repeat(4000, axis=0))[0]
    distribution = policy.get_distribution(torch.as_tensor(planes[:1]), allowed).distribution
    shares = np.bincount(drawn, minlength=81) / 4000
    assert not shares[~allowed[0]].any()
    assert shares == pytest.approx(distribution.probs[0].detach().numpy(), abs=0.03)


@pytest.mark.parametrize("make", [*zoo.SAME, zoo.Normalised, zoo.lazy, policy_only])
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_a_module_in_any_form_is_trained_in_place_and_plays_without_its_critic(make):
    network = make()
    model = short_model(network=network)
    before = probabilities(network)
    model.learn(128, SelfPlayCallback(past_share=0.5))
    assert abs(probabilities(network) - before).max() > 1e-5
    np.testing.assert_array_equal(probabilities(model), probabilities(network))


@pytest.mark.parametrize("kind", [MaskablePPO, MaskedDQN])
@pytest.mark.parametrize("is_ready_made", [True, False])
def test_layers_can_be_frozen_and_thawed_at_any_time_and_the_model_still_loads(kind, is_ready_made):
    def make():
        network = zoo.Plain()
        network.boards.requires_grad_(False)
        return network

    def changed_by_learning(model):
        before = copy.deepcopy(network := model.policy.network)
        model.learn(128).save("model")
        loaded = kind.load("model", model.env)
        assert len(loaded.policy.optimizer.state) == len(model.policy.optimizer.state)
        layers = "boards", "policy"
        return [not getattr(network, n).weight.equal(getattr(before, n).weight) for n in layers]

    settings = SHORT if kind is MaskablePPO else {"learning_starts": 0}
    arguments = {"network": make() if is_ready_made else make}
    model = kind(BoardPolicy, make_vec_env(8), policy_kwargs=arguments, **settings)
    assert changed_by_learning(model) == [False, True]
    model.policy.network.boards.requires_grad_(True)
    assert changed_by_learning(model) == [True, True]
    model.policy.network.policy.requires_grad_(False)
    assert changed_by_learning(model) == [True, False]
    model.policy.network.requires_grad_(False)
    model.save("model")
    np.testing.assert_allclose(probabilities(kind.load("model")), probabilities(model), atol=1e-6)


def test_muon_drops_its_momentum_if_a_stored_group_cannot_be_matched():
    network = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
    earlier, later = (Muon(parameter_groups(each), 0.1) for each in (network[1], network))
    network(torch.ones(4)).sum().backward()
    earlier.step()
    later.load_state_dict(earlier.state_dict())
    assert not later.state
    later.step()
    assert len(later.state) == 4


def test_only_a_users_network_gets_a_critic_and_its_own_values_still_learn():
    assert short_model().policy.critic is None
    assert short_model(network=zoo.Plain, critic=False).policy.critic is None
    model = short_model(network=zoo.Plain, guidance=0)
    before = model.policy.network.value.bias.item()
    assert model.learn(64).policy.network.value.bias.item() != before


def test_an_auxiliary_loss_adds_its_own_gradient_whatever_the_main_loss():
    main, other = torch.ones(3, requires_grad=True), torch.ones((), requires_grad=True)
    (5 * with_auxiliary_loss(main, 7 * other).sum()).backward()
    assert (main.grad.tolist(), other.grad.item()) == ([5, 5, 5], 7)


@pytest.mark.parametrize(
    "arguments",
    [
        lambda: {"network_kwargs": {"channels": 8, "blocks": 1}},
        lambda: {"network": BoardNetwork(8)},
        lambda: {"network": BoardNetwork(8, 1, False), "optimizer_class": torch.optim.Adam},
    ],
)
def test_a_model_of_the_built_in_network_opens_without_trust_and_exports(arguments):
    model = short_model(**arguments()).learn(64)
    model.save("model.zip")
    model.policy.save("policy.pth")
    export("model.zip", "model.onnx")
    for saved in "model.zip", "model.onnx", BoardPolicy.load("policy.pth").network:
        np.testing.assert_allclose(probabilities(saved), probabilities(model), atol=1e-5)


@pytest.mark.parametrize(
    ("network", "name"), [(zoo.Plain, "zoo.Plain"), (policy_only(), "container.Sequential")]
)
def test_any_other_network_needs_trust(network, name):
    short_model(network=network).save("model.zip")
    with pytest.raises(FileError, match=rf"{name}.*trusted:model\.zip"):
        make_agent("model.zip")
    assert evaluate("trusted:model.zip", games=2).illegal_moves == 0


def rescaled():
    return gymnasium.wrappers.RescaleObservation(gymnasium.make(ENV_ID, observation="box"), -1, 1)


def reshaped():
    env = gymnasium.make(ENV_ID, observation="box")
    return gymnasium.wrappers.ReshapeObservation(env, (54, 9))


@pytest.mark.parametrize(
    ("make_env", "cause"),
    [
        (lambda: gymnasium.make("CartPole-v1"), r"Discrete\(81\).*Discrete\(2\)"),
        (lambda: VecFrameStack(make_vec_env(2, observation="box"), 4), "stack 4 frames"),
        (lambda: VecNormalize(make_vec_env(2, observation="box")), "remove the wrapper"),
        (rescaled, "normalised or rescaled"),
        (reshaped, r"cannot read observations of shape \(54, 9\)"),
    ],
)
def test_other_observations_are_refused_before_learning(make_env, cause):
    models = []

    def learn():
        models.append(short_model(make_env()))
        models[0].learn(64)

    with pytest.raises(OptionError, match=cause):
        learn()
    assert all(model.num_timesteps == 0 for model in models)


def scaled(factor):
    env = gymnasium.make(ENV_ID)
    return gymnasium.wrappers.TransformReward(env, lambda reward: factor * reward)


def normalised_rewards():
    return VecNormalize(VecMonitor(make_vec_env(8, observation="box")), norm_obs=False)


@pytest.mark.parametrize(
    ("make_env", "cause"),
    [
        (normalised_rewards, "VecNormalize scales the rewards.*remove it"),
        (lambda: scaled(10), "gives a return of size.*scale its rewards"),
    ],
)
def test_rewards_beyond_the_values_range_are_refused(make_env, cause):
    for model in short_model(make_env()), MaskedDQN(env=make_env(), learning_starts=0):
        with pytest.raises(OptionError, match=cause):
            model.learn(128)


def test_rewards_are_accepted_if_small_or_if_the_values_are_the_users():
    assert short_model(scaled(1.2)).learn(128).num_timesteps == 128
    own = short_model(normalised_rewards(), network=zoo.Plain, critic=False)
    assert own.learn(64, SelfPlayCallback()).num_timesteps == 64


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"network": nn.Sequential(nn.Flatten(), nn.Linear(486, 9))}, r"returned \(3, 9\)"),
        ({"network": nn.Conv2d(3, 3, 1)}, r"failed on planes of shape \(3, 6, 9, 9\)"),
        ({"network": nn.Flatten()}, "no weights to train"),
        ({"network": "cnn"}, "a network is a torch module"),
        ({"network": zoo.Plain(), "network_kwargs": {"a": 1}}, "made already"),
        ({"network": policy_only, "critic": False}, "needs critic=True"),
        ({"network_kwargs": {"channels": 0}}, "channels must be"),
    ],
)
def test_a_network_that_cannot_play_is_refused(arguments, cause):
    with pytest.raises((AgentError, OptionError), match=cause):
        short_model(**arguments)


@pytest.mark.parametrize("count", [1, 2, 3, 8, 24, 100, 257, 512, 1031, 4096])
def test_settings_give_whole_minibatches_of_a_useful_size(count):
    settings = ppo_settings(count)
    minibatches, rest = divmod(count * settings["n_steps"], settings["batch_size"])
    assert (rest, minibatches >= 2, 64 <= settings["batch_size"] <= 1100) == (0, True, True)


def test_settings_count_the_environments():
    assert ppo_settings(make_vec_env(24)) == ppo_settings(24)
    assert ppo_settings(gymnasium.make(ENV_ID)) == ppo_settings(1)
    with pytest.raises(OptionError, match="the number of environments"):
        ppo_settings(ENV_ID)


def test_muons_stored_state_moves_to_the_device_of_its_weights():
    """Fused Adam on a GPU refuses a count of steps that is on the CPU."""
    trained, elsewhere = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4, device="meta")
    first, second = (Muon(parameter_groups(each), 0.1) for each in (trained, elsewhere))
    trained(torch.ones(4)).sum().backward()
    first.step()
    second.load_state_dict(first.state_dict())
    assert {each.device.type for each in second.state[elsewhere.bias].values()} == {"meta"}


def gradient_of(loss, module):
    parts = torch.autograd.grad(loss, [*module.parameters()], materialize_grads=True)
    return torch.cat([each.flatten() for each in parts])


def test_outside_the_update_each_output_has_only_its_own_gradient():
    policy = short_model(network=zoo.Plain).learn(64).policy.cpu()
    planes, masks = map(torch.as_tensor, POSITIONS.observe())
    moves = masks.int().argmax(dim=1)
    expected = policy.get_distribution(planes).log_prob(moves).mean()
    cloning = policy.evaluate_actions(planes, moves)[1].mean()
    torch.testing.assert_close(gradient_of(cloning, policy), gradient_of(expected, policy))
    assert not gradient_of(policy.evaluate_actions(planes, moves)[0].mean(), policy.network).any()


@pytest.mark.parametrize("algorithm", [MaskablePPO, PPO, A2C])
def test_guidance_acts_in_every_algorithms_update_and_is_logged(algorithm):
    def learned(guidance):
        arguments = {"network": policy_only, "guidance": guidance}
        model = algorithm(BoardPolicy, make_vec_env(8), n_steps=8, policy_kwargs=arguments, seed=0)
        return probabilities(model.learn(64)), model.logger.name_to_value

    (guided, logged), (plain, logged_without) = learned(50), learned(0)
    assert abs(guided - plain).max() > 1e-5
    assert 0 < logged["train/guidance_loss"] < np.log(81) + 1
    assert "train/guidance_loss" not in logged_without


def test_a2c_uses_muon_unless_another_optimiser_is_named():
    arguments = {}
    A2C(BoardPolicy, make_vec_env(2), policy_kwargs=arguments).learn(10).save("model")
    optimizer = A2C.load("model").policy.optimizer
    assert (type(optimizer), optimizer.param_groups[0]["lr"], arguments) == (Muon, 0.01, {})
    assert A2C(BoardPolicy, make_vec_env(2), 0.003).learning_rate == 0.003
    named = A2C(
        BoardPolicy, make_vec_env(2), policy_kwargs={"optimizer_class": torch.optim.RMSprop}
    )
    assert type(named.policy.optimizer) is torch.optim.RMSprop


def test_a_ready_made_module_is_saved_from_the_cpu(monkeypatch):
    """Its own tensors claim to be on a GPU, as they would with device="cuda"."""
    model = short_model(network=(network := zoo.Plain()))
    on_gpu = {each.untyped_storage().data_ptr() for each in network.parameters()}
    with monkeypatch.context() as patch:
        patch.setattr(
            "torch.serialization.location_tag",
            lambda storage: "cuda:77" if storage.data_ptr() in on_gpu else "cpu",
        )
        model.save("model")
    loaded = MaskablePPO.load("model", device="cpu")
    np.testing.assert_allclose(probabilities(loaded), probabilities(model), atol=1e-4)
    assert model.policy_kwargs == {"network": network}


@pytest.mark.parametrize("dynamo", [True, False])
@pytest.mark.filterwarnings("ignore")
def test_sb3s_recipe_for_onnx_points_to_our_export(dynamo):
    class Onnxable(nn.Module):
        def __init__(self):
            super().__init__()
            self.policy = short_model().policy.cpu()

        def forward(self, observation):
            return self.policy(observation, deterministic=True)

    with pytest.raises(Exception, match="use `uttt export MODEL") as caught:
        torch.onnx.export(Onnxable(), torch.randn(1, 6, 9, 9), "model.onnx", dynamo=dynamo)
    assert "normalised" not in str(caught.value)
