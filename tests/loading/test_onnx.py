"""Other people's ONNX files."""

import os
from pathlib import Path

import numpy as np
import pytest

from linear import WEIGHTS, batch, expected_moves
from platforms import native
from uttt_agents import make_agent

pytest.importorskip("onnx")
import onnx
from onnx import TensorProto, helper, numpy_helper


def linear_onnx(path, shape, weights=WEIGHTS, kind=TensorProto.FLOAT, **saving):
    nodes = [
        helper.make_node("Cast", ["board"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Reshape", ["floats", "rows"], ["flat"]),
        helper.make_node("MatMul", ["flat", "weights"], ["scores"]),
    ]
    constants = {"weights": weights.reshape(486, -1), "rows": np.array([-1, 486])}
    graph = helper.make_graph(
        nodes,
        "linear",
        [helper.make_tensor_value_info("board", kind, shape)],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, path, **saving)


def two_headed_onnx(path, operations):
    """Each output is the linear scores after an operation."""
    linear_onnx(path, ("n", 486))
    model = onnx.load(path)
    model.graph.output.pop()
    for name, operation in operations.items():
        model.graph.node.append(helper.make_node(operation, ["scores"], [name]))
        model.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 81]))
    onnx.save(model, path)


@pytest.mark.parametrize(
    "shape", [("n", 6, 9, 9), (1, 6, 9, 9), (16, 486), (6, 9, 9), (None, 9, 9, 6)], ids=str
)
@pytest.mark.parametrize("kind", [TensorProto.FLOAT, TensorProto.INT8])
def test_other_peoples_onnx_files(shape, kind):
    weights = WEIGHTS.transpose(1, 2, 0, 3) if shape[-1] == 6 else WEIGHTS
    Path("theirs").mkdir()
    linear_onnx("theirs/net.onnx", shape, weights, kind, save_as_external_data=True, location="w")
    assert make_agent("theirs/net.onnx").act(batch()).tolist() == expected_moves()


@pytest.mark.parametrize("location", ["../w", "link", "absolute"])
def test_weights_outside_the_folder_are_refused(uttt, location):
    linear_onnx("net.onnx", ("n", 486), save_as_external_data=True, location="w")
    model = onnx.load("net.onnx", load_external_data=False)
    (entry,) = [e for e in model.graph.initializer[0].external_data if e.key == "location"]
    entry.value = os.path.abspath("w") if location == "absolute" else location
    Path("theirs").mkdir()
    Path("theirs/link").symlink_to("../w")
    Path("theirs/net.onnx").write_bytes(model.SerializeToString())
    assert native("theirs/net.onnx: damaged or unusable") in uttt("eval", "theirs/net.onnx").error


@pytest.mark.parametrize(
    ("values", "policy"),
    [("values", "logits"), ("Q", "pi"), ("action_values", "out"), ("head_1", "policy_probs")],
)
def test_two_outputs_of_81_are_told_apart_by_name(values, policy):
    two_headed_onnx("net.onnx", {values: "Neg", policy: "Identity"})
    agent = make_agent("net.onnx")
    assert (agent.act(batch()).tolist(), agent.caveats) == (expected_moves(), [])


def test_outputs_with_ambiguous_names_get_a_warning():
    two_headed_onnx("net.onnx", {"b": "Identity", "a": "Neg"})
    agent = make_agent("net.onnx")
    assert agent.act(batch()).tolist() == expected_moves()
    assert "'b' is taken for the policy" in agent.caveats[0]


@pytest.fixture
def thread_counts(monkeypatch):
    """Those of the sessions that are opened, in a process that may use five cores."""
    runtime, counts = pytest.importorskip("onnxruntime"), []
    usual = runtime.InferenceSession

    def session(path, options, **more):
        counts.append(options.intra_op_num_threads)
        return usual(path, options, **more)

    monkeypatch.setattr(runtime, "InferenceSession", session)
    monkeypatch.setattr("joblib.cpu_count", lambda: 5)
    linear_onnx("net.onnx", ("n", 486))
    return counts


@pytest.mark.parametrize(
    ("command", "threads"),
    [
        ("eval net.onnx --games 2", 5),
        ("tournament net.onnx cpu --games 2 --threads 2", 1),
        ("train --opponent net.onnx --out run --steps 1 --threads 2 --set n_envs=64", 1),
    ],
)
def test_onnxruntime_keeps_to_the_threads_that_it_is_given(uttt, thread_counts, command, threads):
    if command.startswith("train"):
        pytest.importorskip("sb3_contrib")
    assert uttt(*command.split()).status == 0
    assert thread_counts == [threads]


def test_bad_onnx_files_are_one_line(uttt):
    linear_onnx("shape.onnx", ("n", 2, 243))
    linear_onnx("narrow.onnx", ("n", 486), WEIGHTS[..., :9])
    linear_onnx("nan.onnx", ("n", 486), WEIGHTS * np.nan)
    Path("cut.onnx").write_bytes(Path("nan.onnx").read_bytes()[:999])
    causes = {
        "shape": "has the shape",
        "narrow": "must return",
        "nan": "not finite",
        "cut": "damaged",
    }
    for name, cause in causes.items():
        line = uttt("eval", f"{name}.onnx").error
        assert (f"{name}.onnx" in line, cause in line) == (True, True)


@pytest.mark.parametrize(
    ("shape", "name", "cause"),
    [
        (("n", 81), "net.onnx", "no input for the observation"),
        (("n", 486), "net.onnx:3", "takes no setting"),
    ],
)
def test_a_file_that_cannot_play(uttt, shape, name, cause):
    linear_onnx("net.onnx", shape)
    assert cause in uttt("eval", name).error


def test_a_failure_while_it_runs_is_one_line(uttt):
    linear_onnx("net.onnx", ("n", 486))
    model = onnx.load("net.onnx")
    model.graph.initializer[1].CopyFrom(numpy_helper.from_array(np.array([7, 486]), "rows"))
    onnx.save(model, "net.onnx")
    assert "agent 'net.onnx' failed" in uttt("eval", "net.onnx", "--games", 2).error
