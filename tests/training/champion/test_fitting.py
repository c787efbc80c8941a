import numpy as np
import pytest

from support import FIXTURES, random_game
from uttt_agents.champion.network import Network, evaluate_child, sum_boards
from uttt_agents.champion.weights import load_network, shipped_network
from uttt_agents.networks.patterns import network_features, pattern_of
from uttt_agents.training.champion.examples import play_examples
from uttt_env import Game, Rules, transform_actions
from uttt_env.engine.state import BOARD_OF

pytest.importorskip("sb3_contrib")
import torch

from uttt_agents.training.champion.fitting import (
    CompiledLayers,
    Fitter,
    active_inputs,
    plain_layers,
    turn_examples,
)
from uttt_agents.training.champion.starting import random_weights, widened

pytestmark = pytest.mark.kernels


def inputs_of(game):
    patterns = [pattern_of(game.state, "XO".index(game.to_move), board) for board in range(9)]
    return np.array([patterns]), np.array([int(game.position()[91])])


def values(learner, examples):
    return learner.logits(examples["patterns"], examples["forced"]).tanh().detach().numpy()


@pytest.fixture(scope="module")
def examples():
    return play_examples(shipped_network(Rules()), 5000, 5, (0,))


@pytest.mark.parametrize("width", [None, 40], ids=["shipped", "not whole lanes"])
def test_the_kernels_compute_the_network_that_torch_fits(width):
    network = Network(random_weights(width, 0), Rules()) if width else shipped_network(Rules())
    learner, hidden, errors = Fitter(network.weights), network.new_hidden(), []
    for parent in random_game(5).history()[:-2]:
        for move in parent.legal_moves()[:3]:
            child = parent.after([move])
            if not child.result:
                sum_boards(network.tables, parent.state, "XO".index(child.to_move), hidden)
                compiled = evaluate_child(
                    network.tables, hidden, parent.state, child.state, BOARD_OF[move]
                )
                errors.append(abs(compiled - learner.logits(*inputs_of(child)).tanh().item()))
    assert max(errors) < 0.03
    assert np.mean(errors) < 0.01


@pytest.mark.parametrize("layers", [plain_layers, CompiledLayers.apply])
@pytest.mark.parametrize("width", [16, 150])
def test_the_layers_and_their_gradients_are_those_of_dense_matrices(layers, width, examples):
    patterns, forced = examples["patterns"], examples["forced"].astype(np.int64)
    boards, turn = network_features()[patterns], np.eye(10, dtype=np.float32)[forced]
    parts = boards, boards * turn[:, :9, None], turn
    dense = torch.tensor(np.hstack([part.reshape(len(forced), -1) for part in parts]))
    generator = torch.Generator().manual_seed(0)
    # Odd numbers of 64ths add up exactly, so both ways agree on which levels are clipped.
    first = (torch.randint(-5, 5, (dense.shape[1], width), generator=generator) * 2 + 1) / 64
    output = torch.randn(10, width, generator=generator)
    weights = first.requires_grad_(), output.requires_grad_()
    slopes = torch.randn(len(dense), generator=generator)

    hidden = torch.nn.functional.hardtanh(dense @ first, 0, 1) ** 2
    expected = (hidden @ output.T)[range(len(forced)), forced]
    ours = layers(active_inputs(patterns, forced), forced, *weights)
    torch.testing.assert_close(ours, expected)
    gradients = (torch.autograd.grad(logits, weights, slopes) for logits in (ours, expected))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("symmetry", range(8))
def test_a_turned_example_is_that_of_the_turned_game(symmetry):
    for game in random_game(5).history()[:-1:5]:
        turned = Game().after(transform_actions(np.array(game.moves, int), symmetry))
        ours = turn_examples(*inputs_of(game), np.array([symmetry]))
        assert [a.tolist() for a in ours] == [a.tolist() for a in inputs_of(turned)]


def test_a_learner_gives_back_the_weights_that_it_was_given():
    weights = random_weights(16, 0)
    for name, array in Fitter(weights).weights().items():
        assert array == pytest.approx(weights[name], abs=1e-6)


@pytest.mark.parametrize("width", [20, 32, 75])
def test_widening_keeps_the_values_and_makes_no_two_units_alike(width, examples):
    narrow = load_network(FIXTURES / "weights-v1.npz").weights
    wide = widened(narrow, width, seed=0)
    before, after = (values(Fitter(weights), examples) for weights in (narrow, wide))
    assert np.corrcoef(before, after)[0, 1] > 0.9
    assert after.std() == pytest.approx(before.std(), rel=0.2)
    assert np.unique(wide["turn"], axis=1).shape == (10, width)


def test_the_first_steps_do_not_wreck_trained_weights(examples):
    learner = Fitter(shipped_network(Rules()).weights)
    before = values(learner, examples)
    learner.fit(examples, 2, 1.5e-3, np.random.default_rng(0))
    assert np.abs(values(learner, examples) - before).mean() < 0.03
