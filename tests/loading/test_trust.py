"""A model's file runs code only if the user names it as `trusted:`."""

import base64
import io
import json
import pickle
import shutil
import sys
import zipfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from linear import batch
from platforms import native
from support import ENV_ID, FIXTURES, python
from uttt_agents import make_agent, train
from uttt_env import FileError

pytest.importorskip("sb3_contrib")
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.vec_env import VecNormalize

from uttt_agents.layers import BoardNetwork
from uttt_agents.sb3 import BoardPolicy, MaskedDQN
from uttt_env.sb3 import make_vec_env

SPRUNG = Path("sprung")
IMITATION = {"algorithm": "imitation", "steps": 1, "games": 8, "plies": 8, "batch_size": 64}
EXTRACTOR = """
from stable_baselines3.common.torch_layers import FlattenExtractor
class Doubled(FlattenExtractor):
    def forward(self, planes):
        return 2 * super().forward(planes)
"""
SAVING = f"""
from sb3_contrib import MaskablePPO
arguments = dict(features_extractor_class=Doubled)
MaskablePPO("MlpPolicy", "{ENV_ID}", policy_kwargs=arguments).save("model")
"""


class Trap:
    def __reduce__(self):
        return open, (str(SPRUNG), "w")


def replace_pickle(path, key, content):
    with zipfile.ZipFile(path) as original:
        entries = {name: original.read(name) for name in original.namelist()}
    data = json.loads(entries["data"]) | {key: {":serialized:": base64.b64encode(content).decode()}}
    with zipfile.ZipFile(path, "w") as archive:
        for name, entry in (entries | {"data": json.dumps(data)}).items():
            archive.writestr(name, entry)


def a_run(name="run"):
    shutil.copytree(FIXTURES / "run-v2-self", name)
    return f"{name}/model.zip"


@pytest.mark.parametrize(
    "key", ["policy_class", "policy_kwargs", "observation_space", "action_space", "_last_obs"]
)
def test_a_pickle_that_is_needed_is_refused_by_name(uttt, key):
    replace_pickle(a_run(), key, pickle.dumps(Trap()))
    line = uttt("eval", "sample:run").error
    assert ("io.open" in line, native("trusted:run/model.zip") in line) == (True, True)
    assert not SPRUNG.exists()


@pytest.mark.parametrize("key", ["lr_schedule", "rollout_buffer_class", "anything"])
def test_the_other_pickles_are_not_read_in_play_or_in_training(key):
    replace_pickle(a_run(), key, pickle.dumps(Trap()))
    make_agent("run")
    train("from", init="run", opponent="run", steps=1, n_envs=4, batch_size=64)
    shutil.copytree("run", "resumed")
    assert train("resumed", resume=True, steps=129).history[-1]["steps"] == 256
    assert not SPRUNG.exists()
    make_agent("trusted:run")
    assert SPRUNG.exists()


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("stable_baselines3.common.save_util", "load_from_pkl"),
        ("stable_baselines3.common.save_util", "cloudpickle.loads"),
        ("stable_baselines3.common.monitor", "ResultsWriter"),
        ("stable_baselines3_own", "Policy"),
        ("uttt_agents.__main__", "main"),
        ("numpy", "load"),
    ],
)
def test_an_unlisted_class_of_a_known_package_is_refused(module, name):
    replace_pickle(a_run(), "policy_class", f"c{module}\n{name}\n.".encode())
    with pytest.raises(FileError, match=f"it holds {module}.{name}, whose loading could run code"):
        make_agent("run")


class Built:
    """Pickled as an object of a class that a model may name, with a state of its own choice."""

    def __init__(self, kind, **state):
        self.kind, self.state = kind, state

    def __reduce__(self):
        return self.kind, (), self.state


class Called:
    def __init__(self, function, *arguments):
        self.function, self.arguments = function, arguments

    def __reduce__(self):
        return self.function, self.arguments


def call_of_an_object(thing, argument):
    """The pickle of `thing(argument)`."""
    return pickle.dumps(thing, 2)[:-1] + pickle.dumps((argument,), 2)[2:-1] + b"R."


@pytest.fixture
def calls(monkeypatch):
    """Of any container of torch's, through which a pickle reaches every method of every module."""
    noted = []
    for kind in torch.nn.Sequential, torch.nn.ParameterDict:
        monkeypatch.setattr(kind, "forward", lambda *_: noted.append("called"))
        monkeypatch.setattr(kind, "__setstate__", lambda *_: noted.append("filled"))
    return noted


@pytest.mark.parametrize(
    "content",
    [
        call_of_an_object(Built(torch.nn.Sequential, training=False), "sprung"),
        pickle.dumps({"network": Built(torch.nn.Sequential, training=False)}),
        pickle.dumps({"net_arch": [Built(torch.nn.ParameterDict, training=False)]}),
        pickle.dumps({"activation_fn": torch.nn.Sequential}),
        pickle.dumps({"features_extractor_kwargs": {"activation": torch.nn.ReLU}}),
        pickle.dumps({"activation_fn": Called(torch.nn.ReLU)}),
    ],
    ids=range(6),
)
@pytest.mark.parametrize("key", ["policy_kwargs", "action_space", "_last_obs"])
def test_a_file_builds_no_module_and_calls_none(calls, key, content):
    replace_pickle(a_run(), key, content)
    with pytest.raises(FileError, match=r"whose loading could run code.*trusted:"):
        make_agent("run")
    assert calls == []


def test_statistics_and_init_build_no_module_and_call_none(calls):
    content = call_of_an_object(Built(torch.nn.Sequential, training=False), "sprung")
    shutil.copytree(FIXTURES / "sb3-best", "best")
    Path("best/best_model_vecnormalize.pkl").write_bytes(content)
    with pytest.raises(FileError, match="whose loading could run code"):
        make_agent("best/best_model.zip")
    shutil.copy(FIXTURES / "sb3-masked-dqn.zip", "model.zip")
    replace_pickle("model.zip", "action_space", content)
    with pytest.raises(FileError, match="whose loading could run code"):
        train("run", init="model.zip", steps=1)
    assert calls == []


def test_an_array_of_pointers_is_refused():
    pointers = Called(np.ndarray, (1,), np.dtype(object), bytearray(8))
    replace_pickle(a_run(), "_last_obs", pickle.dumps(pointers))
    with pytest.raises(FileError, match=r"it holds numpy\.ndarray"):
        make_agent("run")


def test_a_checkpoint_does_not_choose_what_gets_loaded(monkeypatch):
    noted = []
    monkeypatch.setattr(torch.nn.Identity, "load_state_dict", lambda *_, **__: noted.append(1))
    torch.save({}, content := io.BytesIO())
    with zipfile.ZipFile(a_run(), "a") as archive:
        archive.writestr("policy.action_net.pth", content.getvalue())
    assert train("run", resume=True, steps=129).history[-1]["steps"] == 256
    assert noted == []


@pytest.mark.parametrize("kind", [MaskablePPO, MaskedDQN])
@pytest.mark.parametrize(
    "change",
    [
        lambda network: setattr(network, "activation", torch.nn.Tanh()),
        lambda network: network.move.register_forward_hook(lambda _, __, output: -output),
        lambda network: setattr(network.norm, "forward", lambda boards: -boards),
    ],
)
def test_a_changed_built_in_network_is_not_taken_for_the_usual_one(kind, change):
    change(network := BoardNetwork(4, 1))
    kind(BoardPolicy, make_vec_env(1), policy_kwargs={"network": network}).save("model")
    with pytest.raises(FileError, match="trusted:model"):
        make_agent("model")
    assert make_agent("trusted:model").act(batch()).tolist() == (
        make_agent(network).act(batch()).tolist()
    )


@pytest.mark.parametrize("trust", ["", "trusted:"])
def test_a_module_that_was_saved_on_a_gpu_opens_on_the_cpu(monkeypatch, trust):
    network = BoardNetwork(4, 1)
    MaskablePPO(BoardPolicy, make_vec_env(1), policy_kwargs={"network": network}).save("model")
    with monkeypatch.context() as patch:
        patch.setattr("torch.serialization.location_tag", lambda _storage: "cuda:77")
        replace_pickle("model.zip", "policy_kwargs", pickle.dumps({"network": network}))
    assert make_agent(f"{trust}model").act(batch()).tolist() == (
        make_agent(network).act(batch()).tolist()
    )


def test_the_statistics_beside_a_model_run_no_code():
    envs = VecNormalize(make_vec_env(8, seed=0, observation="box"))
    MaskablePPO("MlpPolicy", envs, n_steps=8, n_epochs=1).learn(1).save("model")
    Path("vecnormalize.pkl").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(FileError, match=r"vecnormalize\.pkl: it holds _?io\.open.*trusted:model"):
        make_agent("model")
    assert not SPRUNG.exists()


def test_stock_parts_and_any_schedule_need_no_trust():
    arguments = {"activation_fn": torch.nn.GELU, "optimizer_class": RMSpropTFLike}
    env = gymnasium.make(ENV_ID, observation="dict")
    env.observation_space.seed(0)
    model = MaskablePPO("MultiInputPolicy", env, lambda left: left / 1e3, policy_kwargs=arguments)
    model.save("model")
    assert make_agent("model").act(batch()).tolist() == make_agent(model).act(batch()).tolist()


def test_a_class_from_a_script_is_named_and_plays_when_trusted(uttt):
    python("-c", EXTRACTOR + SAVING)
    assert "it holds the class Doubled" in uttt("eval", "model.zip").error
    names = "trusted:model", "search:2:trusted:model.zip", "trusted:legal:model"
    assert [uttt("eval", name, "--games", 2).status for name in names] == [0] * len(names)
    assert uttt("export", "trusted:model.zip", "shared.onnx").status == 0


def test_a_trusted_model_finds_its_module_beside_it(uttt):
    Path("ann").mkdir(), Path("ann/parts.py").write_text(EXTRACTOR)
    python("-c", f"from parts import Doubled{SAVING}", cwd="ann")
    assert "it holds parts.Doubled" in uttt("eval", "ann/model.zip").error
    agent = make_agent("trusted:ann/model.zip")
    assert pickle.loads(pickle.dumps(agent)).act(batch()).tolist() == agent.act(batch()).tolist()
    assert "parts" not in sys.modules
    Path("ann/parts.py").unlink()
    assert "needs the module parts" in uttt("eval", "trusted:ann/model.zip").error


def test_a_trusted_model_finds_its_module_in_the_current_folder_next(uttt):
    Path("parts.py").write_text(EXTRACTOR)
    python("-c", f"from parts import Doubled{SAVING}")
    Path("models").mkdir(), Path("model.zip").rename("models/model.zip")
    assert uttt("eval", "trusted:models/model.zip", "--games", 2).status == 0
    assert "parts" not in sys.modules
    Path("parts.py").rename("models/parts.py"), Path("parts.py").write_text("1 / 0")
    assert uttt("eval", "trusted:models/model.zip", "--games", 2).status == 0


@pytest.mark.parametrize("stored", ["trusted:teacher", "noisy:+0.1:trusted:teacher"])
def test_a_stored_name_is_never_trusted_by_itself(uttt, stored):
    replace_pickle(a_run("teacher"), "anything", pickle.dumps(Trap()))
    train("run", teacher=stored, **IMITATION)
    SPRUNG.unlink()
    resume = "train", "--out", "run", "--resume"
    assert f"name it again: --teacher {stored}" in uttt(*resume).error
    assert uttt(*resume, "--teacher", stored.replace("trusted:", "")).status == 0
    assert not SPRUNG.exists()


def test_a_run_from_before_its_teacher_needed_trust_still_resumes(uttt):
    train("run", teacher=a_run("model"), **IMITATION)
    python("-c", EXTRACTOR + SAVING, cwd="model")
    resume = "train", "--out", "run", "--resume"
    assert native("trusted:model/model.zip") in uttt(*resume).error
    assert uttt(*resume, "--teacher", "trusted:model/model.zip").status == 0


def test_a_tournament_from_before_its_model_needed_trust_still_resumes(uttt):
    options = "cpu", "--games", 2, "--out", "event"
    assert uttt("tournament", a_run(), *options).status == 0
    assert uttt("tournament", "trusted:run/model.zip", *options, "--resume").status == 0
