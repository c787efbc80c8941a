"""However a script splits its steps into calls of `learn`, the model learns the same."""

import numpy as np
import pytest

from support import FIXTURES

pytest.importorskip("sb3_contrib")
from sb3_contrib import MaskablePPO

from uttt_agents.sb3 import BoardPolicy, MaskedDQN, SelfPlayCallback, ppo_settings
from uttt_env.sb3 import make_vec_env

TINY = {"network_kwargs": {"channels": 4, "blocks": 1}}


def new_model(kind, count, **options):
    envs = make_vec_env(count, agent="random", random_opening=(0, 30))
    settings = ppo_settings(envs) if kind is MaskablePPO else {}
    return kind(BoardPolicy, envs, seed=0, device="cpu", **settings | options)


def rate_of(model):
    return model.policy.optimizer.param_groups[0]["lr"]


@pytest.mark.parametrize("kind", [MaskablePPO, MaskedDQN])
@pytest.mark.parametrize("reset", [False, True])
def test_several_calls_give_the_weights_of_one(kind, reset):
    whole = new_model(kind, 64, policy_kwargs=TINY).learn(4096, SelfPlayCallback())
    split = new_model(kind, 64, policy_kwargs=TINY)
    for _ in range(8):
        split.learn(512, SelfPlayCallback(), reset_num_timesteps=reset)
    np.testing.assert_array_equal(*(each.policy.parameters_to_vector() for each in (whole, split)))


def test_any_other_reset_begins_the_games_anew():
    def longest_game():
        return max(len(game.moves) for game in envs.get_attr("game"))

    envs, sizes = make_vec_env(4), {"n_steps": 2, "batch_size": 8}
    model = MaskablePPO(BoardPolicy, envs, **sizes)
    assert [model.learn(1) and longest_game() for _ in range(2)] == [4, 8]
    envs.seed(1)
    for learner in model, MaskablePPO(BoardPolicy, envs, **sizes):  # after a seed; another model
        learner.learn(1)
        assert longest_game() == 4
    envs.reset()
    assert longest_game() == 0


def test_a_dqn_learns_in_every_short_call():
    model = new_model(MaskedDQN, 64, policy_kwargs=TINY)
    assert [model.learn(512)._n_updates for _ in range(3)] == [8, 16, 24]


@pytest.mark.parametrize(("kind", "updates_a_count"), [(MaskablePPO, 4), (MaskedDQN, 1)])
def test_the_rate_follows_the_models_updates_also_after_load(kind, updates_a_count):
    model, rates = new_model(kind, 64, policy_kwargs=TINY), []
    for updates in 0, 200, 800, 40_000:
        model._n_updates = updates // updates_a_count
        model.save("model")
        rates.append(rate_of(kind.load("model", model.env).learn(1)))
    assert np.divide(rates, rates[0]) == pytest.approx([1, 1, 0.25, 0.05])


def test_a_released_models_rate_follows_its_updates():
    model = MaskedDQN.load(FIXTURES / "sb3-masked-dqn.zip", make_vec_env(4), learning_starts=0)
    assert rate_of(model.learn(1)) == 0.02
