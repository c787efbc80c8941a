import numpy as np
import pytest

from uttt_agents.champion.lanes import LANES, ONE, weigh_squares
from uttt_agents.champion.network import Network, evaluate_child, shapes
from uttt_env import Game, Rules
from uttt_env.engine.jit import kernel

pytestmark = pytest.mark.kernels


@kernel
def weigh(rows):
    return weigh_squares(rows[0], rows[1], rows[2], rows[3], rows[4])


@pytest.mark.parametrize("width", [LANES, 3 * LANES, 16 * LANES])
def test_the_vector_code_is_exact(width):
    rows = np.random.default_rng(width).integers(-200, 200, (5, width))
    hidden, old, new, turn, output = rows
    output[:] = output.clip(-128, 128)
    expected = np.clip(hidden - old + new + turn, 0, ONE) ** 2 @ output
    assert weigh(rows.astype(np.int16)) == expected


def test_the_value_is_the_tanh_of_the_logit():
    weights = {name: np.zeros(shape, np.float32) for name, shape in shapes(16).items()}
    network, state = Network(weights, Rules()), Game().state
    for logit in [-700, *np.linspace(-8, 8, 161), 700]:
        network.tables.bias[:] = logit
        value = evaluate_child(network.tables, network.new_hidden(), state, state, 0)
        assert value == pytest.approx(np.tanh(logit), abs=0.002)
        assert abs(value) <= 1
