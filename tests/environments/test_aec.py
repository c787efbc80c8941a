import numpy as np
import pytest

from naive import NaiveGame
from support import random_game
from uttt_env import PRESETS, IllegalMoveError

pytest.importorskip("pettingzoo")
from pettingzoo.test import api_test, render_test, seed_test

from uttt_env import aec

pytestmark = pytest.mark.kernels


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("rules", PRESETS)
def test_pettingzoos_own_tests(rules):
    api_test(aec.env(rules), num_cycles=200)
    seed_test(lambda: aec.env(rules, random_opening=2))
    render_test(lambda render_mode: aec.env(rules, render_mode))


@pytest.mark.parametrize("seed", range(6))
def test_observations_and_rewards(seed):
    game, env, naive = random_game(seed), aec.env(), NaiveGame(PRESETS["standard"])
    env.reset(options={"unknown": 1})
    for move in game.moves:
        for agent, player in zip(env.agents, "XO", strict=True):
            seen, planes = env.observe(agent), naive.planes(player)
            assert np.moveaxis(seen["observation"], 2, 0).reshape(6, 81).tolist() == planes
            assert seen["action_mask"].tolist() == planes[2]
        env.step(move)
        naive.play(move)
    rewards = {}
    for agent in env.agent_iter():
        rewards[agent] = env.last()[1]
        env.step(None)
    for_x = {"X": 1, "draw": 0, "O": -1}[game.result]
    assert rewards == {"player_0": for_x, "player_1": -for_x}


def test_turns_alternate_again_after_an_illegal_move():
    env = aec.env()
    env.reset()
    env.step(40)
    env.step(40)
    assert env.rewards == {"player_0": 1, "player_1": -1}
    assert env.infos["player_1"] == {"illegal_move": True}
    assert not env.observe("player_1")["action_mask"].any()
    env.reset()
    for agent, move in ("player_0", 40), ("player_1", 30), ("player_0", 0):
        assert env.agent_selection == agent
        env.step(move)


def test_illegal_moves_can_raise_and_games_can_start_from_a_position():
    env = aec.env(illegal_move="raise")
    env.reset(options={"position": random_game(0, plies=1).position()})
    assert env.agent_selection == "player_1"
    with pytest.raises(IllegalMoveError):
        env.step(random_game(0).moves[0])


def test_a_truncated_agent_steps_with_none():
    env = aec.env()
    env.reset()
    env.unwrapped.truncations = dict.fromkeys(env.agents, True)
    for _ in env.agent_iter():
        env.step(None)
    assert env.agents == []


def test_an_illegal_move_can_be_replaced():
    env = aec.env(illegal_move="random")
    env.reset(seed=0)
    env.step(40), env.step(40)
    assert [env.infos[agent]["illegal_move"] for agent in env.agents] == [False, True]
    assert (len(env.unwrapped.game.moves), env.unwrapped.game.result) == (2, None)
