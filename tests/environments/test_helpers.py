import numpy as np
import pytest

from support import assert_same, random_game
from uttt_env import (
    Batch,
    Game,
    UtttError,
    sample_legal_actions,
    transform_actions,
    transform_masks,
    transform_observations,
)
from uttt_env.symmetry import INVERSE

pytestmark = pytest.mark.kernels


def observe(games, kind):
    states = np.stack([game.state for game in games])
    return Batch(games[0].rules, states, np.zeros((len(games), 1), np.uint64)).observe(kind)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32])
def test_sampling_is_uniform_over_legal_moves(dtype):
    masks = np.zeros((30_000, 81), dtype)
    masks[:, [0, 17, 80]] = 1
    actions, counts = np.unique(sample_legal_actions(masks, 0), return_counts=True)
    assert actions.tolist() == [0, 17, 80]
    assert abs(counts - 10_000).max() < 300


def test_sampling_keeps_the_batch_shape_and_takes_empty_masks():
    assert sample_legal_actions(np.zeros((2, 3, 81), bool)).tolist() == [[0] * 3] * 2
    assert sample_legal_actions(np.arange(81) == 7) == 7


@pytest.mark.parametrize("kind", ["planes", "flat", "dict"])
def test_a_symmetry_of_the_moves_gives_that_symmetry_of_the_observation(kind):
    games, symmetries = [random_game(seed, plies=45) for seed in range(8)], np.arange(8)
    turned = [Game().after(transform_actions(g.moves, k)) for k, g in enumerate(games)]
    (observations, masks), expected = observe(games, kind), observe(turned, kind)
    assert_same(transform_observations(observations, symmetries), expected[0])
    assert_same(transform_masks(masks, symmetries), expected[1])


def test_the_symmetries_are_numbered_as_documented_and_invert():
    turned = transform_actions(np.full(8, 1), np.arange(8))
    assert turned.tolist() == [1, 63, 79, 17, 7, 9, 73, 71]
    assert transform_actions(turned, INVERSE).tolist() == [1] * 8
    logits = np.linspace(-1, 1, 81)
    assert transform_masks(logits, 1)[63] == logits[1]


@pytest.mark.parametrize(
    "call",
    [
        lambda: sample_legal_actions(np.ones(80)),
        lambda: sample_legal_actions(np.where(np.arange(81) == 7, 0, -np.inf)),
        lambda: sample_legal_actions(np.where(np.arange(81) == 7, 0, -(10**9))),
        lambda: Batch(Game().rules, np.zeros((2, 5), np.int16), np.zeros((2, 1), np.uint64)),
        lambda: transform_actions([81], 0),
        lambda: transform_actions([1.0], 0),
        lambda: transform_masks(np.ones(81), 8),
        lambda: transform_masks(np.ones((2, 81)), [0, 1, 2]),
        lambda: transform_observations(np.ones((9, 9, 6)), 0),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(UtttError):
        call()
