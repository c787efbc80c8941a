"""However a module is written or wrapped, it plays and exports as the same function."""

import copy

import pytest

from linear import batch
from uttt_agents import export, make_agent
from uttt_env import AgentError, Batch, Game

pytest.importorskip("sb3_contrib")
import torch

from zoo import SAME, Plain, Softmax, scripted, seeded

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


def assert_plays_as_plain(agent, within=1e-5):
    for positions in batch(), Batch.of(Game().after([40])):
        expected = make_agent(seeded(Plain)).opinion(positions)
        for ours, theirs in zip(agent.opinion(positions), expected, strict=True):
            assert ours == pytest.approx(theirs, abs=within)


@pytest.mark.parametrize("make", SAME)
def test_each_form_plays_is_copied_and_exports(make):
    agent = make_agent(seeded(make))
    assert_plays_as_plain(copy.deepcopy(agent))
    assert_plays_as_plain(agent)
    export(agent, "net.onnx")
    assert_plays_as_plain(make_agent("net.onnx"))


def test_a_frozen_module_plays():
    assert_plays_as_plain(make_agent(torch.jit.freeze(seeded(scripted).eval())))


@pytest.mark.parametrize("precision", [torch.bfloat16, torch.float16])
def test_probabilities_are_recognised_at_low_precision(precision):
    assert_plays_as_plain(make_agent(seeded(Softmax).to(precision)), within=0.006)


def test_the_export_of_probabilities_gives_logits():
    import onnxruntime

    export(seeded(Softmax), "net.onnx")
    planes = {"planes": batch().observe("box")[0]}
    (logits,) = onnxruntime.InferenceSession("net.onnx").run(["logits"], planes)
    assert torch.tensor(logits).exp().sum(dim=1).tolist() == pytest.approx([1] * 50)


def test_an_export_with_other_values_is_not_saved():
    class Noisy(Plain):
        def forward(self, planes):
            logits, value = super().forward(planes)
            return logits, value + torch.rand_like(value)

    with pytest.raises(AgentError, match="gives other values"):
        export(Noisy(), "net.onnx")
