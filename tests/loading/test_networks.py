"""Torch modules, SB3 models and exports."""

import os
import shutil
import zipfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from linear import WEIGHTS, batch, expected_moves
from platforms import native
from support import ENV_ID, FIXTURES, ROOT, python
from uttt_agents import evaluate, export, make_agent
from uttt_env import AgentError, Batch, Games

pytest.importorskip("sb3_contrib")
import torch
from sb3_contrib import ARS, QRDQN, MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3 import A2C, DQN, PPO
from torch import nn


class Linear(nn.Module):
    def __init__(self, finish=lambda logits: logits):
        super().__init__()
        self.weights, self.finish = nn.Parameter(torch.tensor(WEIGHTS)), finish
        self.drop, self.frozen = nn.Dropout(), nn.Dropout().eval()

    def forward(self, planes):
        return self.finish(self.drop(torch.tensordot(planes, self.weights, 3)))


def test_a_module_plays_masked_and_is_left_in_its_mode():
    module = Linear().double()
    assert make_agent(module).act(batch()).tolist() == expected_moves()
    assert [part.training for part in module.modules()] == [True, True, False]


@pytest.mark.parametrize("shape", [(50,), (50, 1), (50, 81)])
def test_each_shape_of_values(shape):
    module = Linear(lambda logits: (logits, torch.full(shape, 0.25)))
    probabilities, values = make_agent(module).opinion(batch())
    assert probabilities.argmax(axis=1).tolist() == expected_moves()
    assert values == pytest.approx(np.full(50, 0.25))


def test_a_module_that_ends_in_softmax_gives_those_probabilities():
    plain, soft = Linear(lambda x: x / 9), Linear(lambda x: (x / 9).softmax(1))
    first, second = (make_agent(each).opinion(batch()).probabilities for each in (plain, soft))
    assert first == pytest.approx(second, abs=1e-5)


def test_a_module_of_observation_and_mask_is_still_a_function():
    class Old(nn.Module):
        def forward(self, observation, mask):
            return mask.argmax()

    assert evaluate(Old(), games=2).illegal_moves == 0


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (Linear(lambda logits: logits[:, :80]), r"returned \(50, 80\)"),
        (Linear(lambda logits: (logits, logits[:, :2])), r"and \(50, 2\)"),
        (Linear(lambda logits: logits * torch.nan), "not finite"),
        (Linear(lambda logits: {"logits": logits}), "returned a dict"),
        (nn.Linear(486, 81), r"failed on planes of shape \(50, 6, 9, 9\)"),
    ],
)
def test_bad_outputs_name_the_agent(module, cause):
    with pytest.raises(AgentError, match=f"'Linear' .*{cause}"):
        make_agent(module).act(batch())


def test_an_export_plays_the_same_games_without_torch_or_telemetry(uttt):
    shutil.copytree(FIXTURES / "run-v1", "run")
    assert uttt("export", "run", "shared.onnx", "--json").json["rules"] == "codingame"
    ours, theirs = (evaluate(name, "random", 100) for name in ("run", "shared.onnx"))
    assert (ours.by_seat, theirs.rules) == (theirs.by_seat, "codingame")
    assert b"policies.py" not in Path("shared.onnx").read_bytes()
    assert "already exists" in uttt("export", "run", "shared.onnx").error
    # The import is refused unless telemetry is off by then, so this cannot call home if it fails.
    code = """
import os, sys, uttt_agents
class Guard:
    def find_spec(self, name, path, target=None):
        assert name != "onnxruntime" or os.environ.get("ORT_DISABLE_TELEMETRY") == "1"
sys.meta_path.insert(0, Guard())
uttt_agents.evaluate("sample:shared.onnx", games=2)
print("torch" in sys.modules)
"""
    unset = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    assert python("-c", code, env=unset) == "False\n"


def test_an_export_that_plays_otherwise_is_not_saved(uttt):
    with pytest.raises(AgentError, match="picks other moves"):
        export(Linear(lambda logits: logits - logits.mean(0)), "net.onnx")
    assert "no torch module or SB3 model" in uttt("export", "champion", "net.onnx").error
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("agent", "advice"),
    [
        ("run", "run/model.onnx is an ONNX file already; share it as it is"),
        ("search:8:run", "run/model.onnx is an ONNX file already; share it as it is"),
        ("search:8:zoo.py:Plain", "export the network alone, and wrap the file"),
    ],
)
def test_a_refused_export_says_what_to_share(uttt, agent, advice):
    shutil.copy(ROOT / "tests/zoo.py", "zoo.py")
    export(Linear(), "run/model.onnx")
    assert native(advice) in uttt("export", agent, "net.onnx").error


@pytest.mark.parametrize("algorithm", [MaskablePPO, PPO, A2C, DQN, QRDQN, ARS])
def test_every_sb3_algorithm_loads_and_has_an_opinion(algorithm):
    options = {"zero_policy": False} if algorithm is ARS else {}
    options |= {"buffer_size": 9} if algorithm in (DQN, QRDQN) else {}
    model = algorithm("MlpPolicy", gymnasium.make(ENV_ID, observation="box"), seed=0, **options)
    model.save("model")
    empty, agent = Batch.of(Games(1)), make_agent("model.zip")
    assert agent.opinion(empty).probabilities.argmax() == agent.act(empty)[0]
    assert evaluate("legal:model.zip", games=4).warnings == []


def test_a_zip_of_padding_is_refused_at_once(uttt):
    with zipfile.ZipFile("model.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("data", b" " * 60_000_000)
    assert "unpacks to more than the limit of 50 MB" in uttt("eval", "model.zip").error


def test_the_cnn_reads_boards_alike_at_any_precision():
    from uttt_agents.networks.boards import board_patterns
    from uttt_agents.networks.patterns import BY_CODE, pattern_of

    policy, seen = make_agent(FIXTURES / "run-v1").model, batch()
    planes = torch.tensor(seen.observe("box")[0])
    exact = policy.features_extractor(planes)
    with torch.autocast("cpu", torch.bfloat16):
        patterns = board_patterns(planes.bfloat16(), torch.tensor(BY_CODE.astype(int)))
        rounded = policy.features_extractor(planes)
    movers = seen.as_games().to_move
    assert patterns.T.tolist() == [
        [pattern_of(state, mover, board) for board in range(9)]
        for state, mover in zip(seen.states, movers, strict=True)
    ]
    torch.testing.assert_close(rounded.float(), exact, atol=0.15, rtol=0.05)


def test_models_that_cannot_play(uttt):
    model = MaskablePPO("MlpPolicy", gymnasium.make(ENV_ID))
    model.policy.action_net.bias.data[3] = torch.nan
    model.save("nan")
    Path("cut.zip").write_bytes(Path("nan.zip").read_bytes()[:100])
    zipfile.ZipFile("empty.zip", "w").close()
    assert "weights are not finite" in uttt("eval", "nan.zip").error
    assert "takes no setting" in uttt("eval", "nan.zip:3").error
    assert "not a whole zip archive" in uttt("eval", "cut.zip").error
    assert "holds no model data" in uttt("eval", "empty.zip").error


def test_a_subclass_of_an_sb3_policy_plays_by_its_own_forward():
    class Planes(MaskableActorCriticPolicy):
        def forward(self, planes):
            return torch.tensordot(planes, torch.tensor(WEIGHTS), 3)

    class StillAPolicy(MaskableActorCriticPolicy):
        def forward(self, obs, deterministic=False, action_masks=None):
            return super().forward(obs, deterministic, action_masks)

    env = gymnasium.make(ENV_ID)
    arguments = env.observation_space, env.action_space, lambda _: 0.0
    assert make_agent(Planes(*arguments)).act(batch()).tolist() == expected_moves()
    assert evaluate(StillAPolicy(*arguments), games=2).illegal_moves == 0


@pytest.mark.parametrize("kind", ["module", "sb3"])
def test_a_network_gets_a_bounded_number_of_games_at_once(kind):
    model, sizes = MaskablePPO("MlpPolicy", gymnasium.make(ENV_ID), seed=0), []
    agent = Linear(lambda logits: (logits, logits)) if kind == "module" else model
    layer = agent.drop if kind == "module" else model.policy.action_net
    layer.register_forward_pre_hook(lambda _layer, inputs: sizes.append(len(inputs[0])))
    gymnasium.make_vec(ENV_ID, 5000, opponent=agent, agent="O").reset(seed=0)
    assert (max(sizes), sum(sizes)) == (2048, 5000)
    games, player = Games(5000, random_opening=9, seed=0), make_agent(agent)
    whole, last = (player.act_with_opinion(Batch.of(each)) for each in (games, games[4990:]))
    assert whole[0][4990:].tolist() == last[0].tolist()
    assert np.column_stack(whole[1])[4990:] == pytest.approx(np.column_stack(last[1]), abs=1e-4)


def test_an_export_is_written_as_onnx_alone(uttt):
    assert "has to end in .onnx" in uttt("export", FIXTURES / "run-v1", "policy.zip").error
