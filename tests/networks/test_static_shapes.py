"""The built-in network as a GPU or a compiler runs it."""

import pytest

from uttt_agents import export
from uttt_env import Games

pytest.importorskip("sb3_contrib")
import torch
from torch import nn

from fake_cuda import Recorder, use_static_shapes
from uttt_agents.layers import BoardNetwork, Tactics
from uttt_agents.networks.boards import sample_actions


def planes():
    games = Games(60, random_opening=(0, 40), seed=0)
    return torch.tensor(games.observe("box")[0])


def network(messages=True):
    torch.manual_seed(0)
    made = BoardNetwork(12, 2, messages)
    nn.init.normal_(made.heads.weight)
    return made


def answers_and_gradients(module):
    logits, q = module(planes())
    weighting = torch.linspace(-1, 1, logits.numel()).view_as(logits)
    return logits, q, *torch.autograd.grad(((logits + q) * weighting).sum(), module.parameters())


@pytest.mark.parametrize("messages", [False, True])
def test_scoring_all_moves_gives_the_same_answers_and_gradients(monkeypatch, messages):
    expected = answers_and_gradients(network(messages))
    use_static_shapes(monkeypatch)
    monkeypatch.delattr("uttt_agents.networks.move_network._by_action")
    torch.testing.assert_close(
        answers_and_gradients(network(messages)), expected, atol=1e-4, rtol=1e-4
    )


def test_it_compiles_as_one_graph():
    compiled = torch.compile(network(), fullgraph=True, dynamic=False, backend="eager")
    torch.testing.assert_close(compiled(planes()), network()(planes()))


@pytest.mark.parametrize("is_static", [False, True])
@pytest.mark.parametrize("messages", [False, True])
def test_it_learns_under_autocast(monkeypatch, is_static, messages):
    expected = answers_and_gradients(network(messages))
    if is_static:
        use_static_shapes(monkeypatch)
    with torch.autocast("cpu", torch.bfloat16):
        rounded = answers_and_gradients(network(messages))
    for got, exact in zip(rounded, expected, strict=True):
        assert got.dtype == torch.float32
        assert 0 < (got - exact).norm() < 0.15 * exact.norm()


def test_off_the_cpu_nothing_waits_and_no_sum_has_an_order_left_to_chance():
    module, tactics, seen = network().to("meta"), Tactics().to("meta"), planes().to("meta")
    with Recorder() as recorder:
        tactics(seen)
        sum(module(seen)).sum().backward()
    names = {str(call.operation).split(".")[1] for call in recorder.calls}
    assert ("mm" in names, recorder.waits) == (True, [])
    assert [name for name in names if name.startswith(("scatter", "index_add", "index_put"))] == []


@pytest.mark.parametrize(("uniform", "action"), [(0, 1), (0.24, 1), (0.26, 3), (1, 4)])
def test_a_draw_never_lands_on_a_move_without_probability(uniform, action):
    policy = torch.tensor([[0, 0.25, 0, 0.5, 0.25, 0]])
    assert sample_actions(policy, torch.tensor([[uniform]], dtype=torch.float32)).item() == action


def test_a_users_module_around_it_exports():
    assert export(nn.Sequential(network()), "net.onnx").largest_difference < 1e-5
