import io
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from uttt_agents.cli.app import run

os.environ["OMP_NUM_THREADS"] = "1"  # the tests already run side by side
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before any test imports onnxruntime
STARTUP = Path(__file__).with_name("startup")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(STARTUP), os.getenv("PYTHONPATH")]))

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="Let SB3 choose a GPU, if there is one.")


def pytest_configure(config):
    """By default no GPU is seen, so that every machine runs the same tests."""
    if not config.getoption("--gpu"):
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def error(self):
        """The one line with which the command must have failed."""
        assert self.status != 0
        (line,) = self.err.splitlines()
        return line


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NO_COLOR", raising=False)


@pytest.fixture
def uttt(capsys, monkeypatch):
    """Runs the command in this process, with `keys` as its standard input."""

    def command(*arguments, keys=b""):
        data = keys.encode() if isinstance(keys, str) else keys
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return command


@pytest.fixture
def evaluate_once(monkeypatch):
    """At the end of a run alone, for tests that are not about the ten periodic evaluations."""
    monkeypatch.setattr("uttt_agents.training.loop._EVALUATIONS", 1)


@pytest.fixture
def quickly(monkeypatch):
    """Without the export, snapshots and periodic evaluations, for tests of other things."""
    monkeypatch.setattr("uttt_agents.exporting.onnx_export.Exporter.write", lambda *_: 0.0)
    monkeypatch.setattr("uttt_agents.training.loop.measure", lambda *_: {})
    monkeypatch.setattr("uttt_agents.training.loop.keep_snapshot", lambda *_: None)
    monkeypatch.setattr("uttt_agents.training.loop.plot_scores", lambda *_: None)
    monkeypatch.setattr("uttt_agents.training.loop._EVALUATIONS", 1)
