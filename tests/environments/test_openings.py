"""`random_opening=(low, high)`: a length that is drawn for each episode."""

import gymnasium
import numpy as np
import pytest

from support import ENV_ID
from uttt_env import Games, OptionError


def marks(planes):
    return planes[:, :2].sum(axis=(1, 2, 3))


def single(opening):
    env = gymnasium.make(ENV_ID, random_opening=opening)
    return marks(np.stack([env.reset(seed=seed)[0] for seed in range(300)]))


def vector(opening):
    return marks(gymnasium.make_vec(ENV_ID, 300, random_opening=opening).reset(seed=0)[0])


def sb3(opening):
    pytest.importorskip("sb3_contrib")
    from uttt_env.sb3 import make_vec_env

    return marks(make_vec_env(300, seed=0, random_opening=opening).reset())


def pettingzoo(opening):
    pytest.importorskip("pettingzoo")
    from uttt_env import aec

    env, planes = aec.env(random_opening=opening), []
    for seed in range(300):
        env.reset(seed=seed)
        planes.append(env.last()[0]["observation"].transpose(2, 0, 1))
    return marks(np.stack(planes))


def games(opening):
    return marks(Games(300, random_opening=opening, seed=0).observe()[0])


def restarted(opening):
    batch = Games(300, seed=0)
    batch.restart(random_opening=tuple(opening) if isinstance(opening, list) else opening)
    return marks(batch.observe()[0])


AGAINST_AN_OPPONENT, FOR_BOTH_SIDES = [single, vector, sb3], [pettingzoo, games, restarted]


@pytest.mark.parametrize("interface", AGAINST_AN_OPPONENT + FOR_BOTH_SIDES)
def test_every_length_of_the_range_is_drawn_ends_included(interface):
    # After an odd opening the opponent replies, so the agent, as X, sees even counts.
    expected = {2, 4, 6} if interface in AGAINST_AN_OPPONENT else {2, 3, 4, 5, 6}
    assert set(interface((2, 6))) == set(interface([2, 6])) == expected
    np.testing.assert_array_equal(interface((2, 6)), interface((2, 6)))


@pytest.mark.parametrize("interface", AGAINST_AN_OPPONENT + FOR_BOTH_SIDES)
@pytest.mark.parametrize(
    ("opening", "cause"),
    [((6, 2), r"\(6, 2\) is backwards"), ((0, 41), "0 to 40"), ((0.5, 2), "integer")],
)
def test_a_bad_range_is_refused(interface, opening, cause):
    with pytest.raises(OptionError, match=cause):
        interface(opening)


def test_a_range_of_one_length_gives_the_games_of_that_length():
    first, second = (gymnasium.make_vec(ENV_ID, 8, random_opening=each) for each in (5, (5, 5)))
    np.testing.assert_array_equal(first.reset(seed=1)[0], second.reset(seed=1)[0])


def test_each_episode_of_one_game_draws_again():
    batch, lengths = Games(1, random_opening=(0, 3), seed=0), set()
    for _ in range(50):
        batch.restart(np.ones(1, bool))
        lengths.add(marks(batch.observe()[0]).item())
    assert lengths == {0, 1, 2, 3}
