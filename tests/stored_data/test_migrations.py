"""Every old module that still imports is needed by stored data."""

import base64
import json
import pickle
import sys
import zipfile

import pytest

import uttt_agents.storage.migrations
import uttt_env.migrations
from support import FIXTURES, copy_pickled_opponents

TABLES = uttt_env.migrations.PICKLED_MODULES, uttt_agents.storage.migrations.PICKLED_MODULES


@pytest.fixture(autouse=True)
def _with_the_extras():
    pytest.importorskip("sb3_contrib"), pytest.importorskip("pettingzoo")
    pytest.importorskip("onnxruntime")
    copy_pickled_opponents()


def open_every_pickle():
    for path in FIXTURES.glob("*.pkl"):
        for value in pickle.loads(path.read_bytes()).values():
            if isinstance(value, bytes):
                pickle.loads(value)
    for path in *FIXTURES.glob("run-*/model.zip"), FIXTURES / "sb3-masked-dqn.zip":
        with zipfile.ZipFile(path) as archive:
            model = json.loads(archive.read("data"))
        for name in model.keys() & {"policy_class", "rollout_buffer_class"}:
            pickle.loads(base64.b64decode(model[name][":serialized:"]))


def test_every_stored_pickle_opens():
    open_every_pickle()
    assert [name for table in TABLES for name in table if name not in sys.modules] == []


@pytest.mark.parametrize("name", [name for table in TABLES for name in table])
def test_a_fixture_fails_without_each_old_module(name, monkeypatch):
    monkeypatch.delitem(next(table for table in TABLES if name in table), name)
    for imported in [each for each in sys.modules if f"{each}.".startswith(f"{name}.")]:
        monkeypatch.delitem(sys.modules, imported)
    with pytest.raises(ModuleNotFoundError, match=f"'{name}'"):
        open_every_pickle()


@pytest.mark.parametrize(
    "name", ["uttt_env.render.text.Screen", "uttt_agents.training.ppo.PpoHyperparameters"]
)
def test_a_fixture_fails_without_each_class_that_left_its_module(name, monkeypatch):
    monkeypatch.delattr(name)
    with pytest.raises(AttributeError, match=name.rpartition(".")[2]):
        open_every_pickle()
