"""`FILE.onnx`: a network from any framework, played by onnxruntime."""

import json
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from uttt_agents.storage.checkpoints import lag_behind_checkpoint
from uttt_env.arrays import Array
from uttt_env.engine.observe import LEGAL_CELLS, OBSERVATION_SIZE, PLANES
from uttt_env.engine.state import CELLS
from uttt_env.errors import AgentError, FileError, OptionError, extra
from uttt_env.players.network_agent import NetworkAgent, of_action_values, policy_first, role
from uttt_env.rules import Rules
from uttt_env.support import files
from uttt_env.support.threads import allowed_threads

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it is read on import
with extra("onnx"):
    import onnxruntime

RULES_KEY, CAVEATS_KEY, STEPS_KEY = "uttt_rules", "uttt_caveats", "uttt_steps"
_CHANNELS_LAST, _MASK = (9, 9, PLANES[0]), (CELLS,)
_FORMS = PLANES, (OBSERVATION_SIZE,), _CHANNELS_LAST, _MASK
_TYPES = {"float": "float32", "double": "float64"}  # the other names are NumPy's too
_ONLY_FATAL_ERRORS = 4


class OnnxAgent(NetworkAgent):
    """Reads the form of observation from the input's shape, and the rules from the metadata.

    `content` stands in for a file that has not been written yet.
    """

    def __init__(
        self, path: Path, threads: int | None = None, content: bytes | None = None
    ) -> None:
        self.name, self._path = str(path), path.absolute()
        self._threads = threads or allowed_threads()
        with files.reading(path):
            self._session = _open_session(content or self._path, self._threads)
            self._inputs = [_Input(each) for each in self._session.get_inputs()]
            if all(each.form == _MASK for each in self._inputs):
                raise FileError("it has no input for the observation")
            metadata = self._session.get_modelmeta().custom_metadata_map
            if rules := metadata.get(RULES_KEY):
                self.rules = Rules.from_json(files.parse_json(rules) if "{" in rules else rules)
        declared = self._session.get_outputs()
        self._output_names = [declared[at].name for at in policy_first([e.name for e in declared])]
        # Earlier releases exported a DQN with two outputs of the same name.
        self._gives_action_values = set(self._output_names) in ({"values"}, {"q_values"})
        self.caveats = [
            *metadata.get(CAVEATS_KEY, "").splitlines(),
            *([] if self._gives_action_values else _doubts_about(declared)),
            *([] if content else lag_behind_checkpoint(path, metadata.get(STEPS_KEY))),
        ]

    def outputs(self, planes: Array) -> Sequence[Array]:
        size = self._inputs[0].batch_size
        if size is None:
            return self._run(planes)
        # A fixed batch size: fill the last batch up with copies.
        filled = np.resize(planes, (size * math.ceil(len(planes) / size), *PLANES))
        parts = [self._run(filled[at : at + size]) for at in range(0, len(filled), size)]
        return [np.concatenate(column)[: len(planes)] for column in zip(*parts, strict=True)]

    def _run(self, planes: Array) -> list[Array]:
        inputs = {each.name: each.of(planes) for each in self._inputs}
        try:
            given = self._session.run(self._output_names, inputs)
        except Exception as error:  # onnxruntime's errors share no base class
            raise AgentError(f"agent {self.name!r} failed: {_reason(error)}") from error
        outputs = [np.asarray(output, np.float32) for output in given]
        if self._gives_action_values:
            outputs = list(of_action_values(outputs[0]))
        if not self._inputs[0].is_batched:
            return [output.reshape(1, -1) for output in outputs]
        # One position's outputs may have been squeezed.
        return [(np.atleast_2d if len(planes) == 1 else np.atleast_1d)(each) for each in outputs]

    def __deepcopy__(self, _memo: object) -> "OnnxAgent":
        return self  # a session serves any number of threads

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxAgent, (self._path, self._threads), {"_name": self.name}


class _Input:
    def __init__(self, declared: Any) -> None:
        self.name, shape = declared.name, tuple(declared.shape)
        self.is_batched = shape not in _FORMS
        self.form = shape[1:] if self.is_batched else shape
        if self.form not in _FORMS:
            raise FileError(
                f"its input {self.name!r} has the shape {list(shape)}, "
                "not (n, 6, 9, 9), (n, 486), (n, 9, 9, 6) or, for a mask, (n, 81)"
            )
        size = shape[0] if self.is_batched else 1
        self.batch_size = size if isinstance(size, int) and size > 0 else None
        kind = declared.type.removeprefix("tensor(").removesuffix(")")
        self._type = _TYPES.get(kind, kind)

    def of(self, planes: Array) -> Array:
        if self.form == _MASK:
            planes = planes[:, LEGAL_CELLS]
        elif self.form == _CHANNELS_LAST:
            planes = planes.transpose(0, 2, 3, 1)
        shape = (len(planes), *self.form) if self.is_batched else self.form
        return np.ascontiguousarray(planes, self._type).reshape(shape)


def metadata_for(rules: Rules | None, caveats: Sequence[str], steps: int | None) -> dict[str, str]:
    """`steps` is how far the run that writes the file has come."""
    entries = {
        RULES_KEY: rules and json.dumps(rules.to_json()),
        CAVEATS_KEY: "\n".join(caveats),
        STEPS_KEY: None if steps is None else str(steps),
    }
    return {key: text for key, text in entries.items() if text}


def agent_from_file(path: Path, argument: str | None) -> OnnxAgent:
    if argument is not None:
        raise OptionError(f"an .onnx model takes no setting, but got {argument!r}")
    return OnnxAgent(path)


def _doubts_about(outputs: Sequence[Any]) -> list[str]:
    names = [each.name for each in outputs if list(each.shape or [])[-1:] == [CELLS]]
    if len(names) != 2 or role(names[0]) != role(names[1]):
        return []
    return [
        f"has two outputs of 81 numbers, and {names[0]!r} is taken for the policy because it is "
        'first; name them "logits" and "values" to be sure'
    ]


def _open_session(model: Path | bytes, threads: int) -> Any:
    """onnxruntime itself refuses weights in files outside the model's folder."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads  # its default is every core of the host
    options.log_severity_level = _ONLY_FATAL_ERRORS  # the others are raised as well
    # Spinning threads would take the cores from the opponent's search.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise FileError(f"damaged or unusable ONNX model: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    return " ".join(str(error).split())[-300:]
