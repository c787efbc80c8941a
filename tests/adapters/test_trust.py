"""A model's file runs code only if the user names it as `trusted:`."""

import base64
import json
import pickle
import shutil
import sys
import zipfile
from pathlib import Path

import gymnasium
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
def test_being_in_a_known_package_is_not_enough(module, name):
    replace_pickle(a_run(), "policy_class", f"c{module}\n{name}\n.".encode())
    with pytest.raises(FileError, match=f"it holds {module}.{name}, whose loading could run code"):
        make_agent("run")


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


def test_so_does_a_tournament(uttt):
    options = "cpu", "--games", 2, "--out", "event"
    assert uttt("tournament", a_run(), *options).status == 0
    assert uttt("tournament", "trusted:run/model.zip", *options, "--resume").status == 0
