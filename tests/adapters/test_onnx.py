"""Other people's ONNX files."""

import os
from pathlib import Path

import numpy as np
import pytest

from linear import WEIGHTS, batch, expected_moves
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
    assert "theirs/net.onnx: damaged or unusable" in uttt("eval", "theirs/net.onnx").error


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
