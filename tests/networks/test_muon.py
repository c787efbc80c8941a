import pytest

pytest.importorskip("sb3_contrib")
import torch
from torch import nn

from uttt_agents.networks.muon import Muon, _orthogonal, parameter_groups


def test_a_large_matrix_is_made_orthogonal_in_parts():
    matrix = torch.randn(1, 24, 60, generator=torch.Generator().manual_seed(0))
    parts = [_orthogonal(part, 100) for part in matrix.split(8, dim=1)]
    torch.testing.assert_close(_orthogonal(matrix.mT, 10).mT, torch.cat(parts, dim=1))
    assert (abs(torch.linalg.svdvals(parts[0]) - 1) < 0.35).all()


def layers():
    torch.manual_seed(0)
    made = [
        nn.Linear(6, 9),
        nn.Conv2d(3, 4, 3),
        nn.Linear(6, 9),
        nn.Linear(9, 6),
        nn.Conv2d(3, 4, 3),
    ]
    return nn.ModuleList(made)


def step_twice(module, optimizers):
    for seed in 1, 2:
        torch.manual_seed(seed)
        for size, weights in enumerate(module.parameters(), 1):
            weights.grad = size * torch.randn_like(weights)
        for optimizer in optimizers:
            optimizer.step()
    return module.state_dict()


@pytest.mark.parametrize("rate", [0.1, torch.tensor(0.1)])
def test_matrices_of_one_shape_step_together_as_each_would_alone(rate):
    together, apart = layers(), layers()
    torch.testing.assert_close(
        step_twice(together, [Muon(parameter_groups(together), rate)]),
        step_twice(apart, [Muon(parameter_groups(each), 0.1) for each in apart]),
    )
