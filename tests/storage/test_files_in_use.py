"""Windows neither replaces nor deletes a file that is open, and a reader must not end a job."""

import shutil
import threading
import warnings
from pathlib import Path

import pytest

from platforms import only_on_windows
from support import FIXTURES
from uttt_agents import make_agent, tournament, train
from uttt_agents.storage.checkpoints import Checkpoint, checkpoint_in
from uttt_agents.storage.run_files import read_progress
from uttt_env import FileError, Game, Record, UtttWarning

pytestmark = only_on_windows

SMALL = {
    "ppo": {"n_envs": 4, "n_steps": 16, "batch_size": 64},
    "klent": {"games": 8, "batch_size": 32},
}


@pytest.fixture
def reader(monkeypatch):
    """Holds files open until it is told that a job is waiting for it. Lists the warnings."""
    held, told = [], []

    def hear(message, *_place):
        told.append(str(message))
        while held and "waiting for" in told[-1]:
            held.pop().close()

    def hold(path):
        held.append(Path(path).open("rb"))  # noqa: SIM115
        return told

    warnings.simplefilter("always", UtttWarning)
    monkeypatch.setattr(warnings, "showwarning", hear)
    yield hold
    for file in held:
        file.close()


def test_a_write_waits_for_a_brief_reader():
    Record(Game()).save("game.json")
    later = Record(Game().after([40]))
    with Path("game.json").open() as file:
        threading.Timer(0.3, file.close).start()
        later.save("game.json")
    assert Record.load("game.json").game.moves == [40]


def test_a_lasting_reader_is_named_as_the_cause():
    Record(Game()).save("game.json")
    with Path("game.json").open(), pytest.raises(FileError, match="another program has it open"):
        Record(Game().after([40])).save("game.json")
    assert (Record.load("game.json").game.moves, len(list(Path().iterdir()))) == ([], 1)


@pytest.mark.parametrize(
    ("algorithm", "name"),
    [("ppo", "model.zip"), ("klent", "model.onnx"), ("klent", "checkpoint.npz")],
)
def test_a_run_goes_on_and_its_last_save_waits(reader, algorithm, name):
    pytest.importorskip("sb3_contrib")
    told = []

    def hold_once(_row):
        told[:] = told or [reader(f"run/{name}")]

    run = train("run", algorithm, steps=400, on_row=hold_once, **SMALL[algorithm])
    assert any("this save is skipped" in warning for warning in told[0])
    assert name in told[0][-1]
    assert Checkpoint.read(checkpoint_in(Path("run"))).steps == run.history[-1]["steps"] >= 400
    assert (list(make_agent("run").caveats), read_progress(Path("run"))[-1]["steps"]) == (
        [],
        run.history[-1]["steps"],
    )


def test_a_run_waits_for_a_reader_of_the_run_that_it_replaces(reader):
    pytest.importorskip("sb3_contrib")
    shutil.copytree(FIXTURES / "run-v1", "run")
    reader("run/model.zip")
    run = train("run", steps=64, overwrite=True, **SMALL["ppo"])
    assert Checkpoint.read(Path("run/model.zip")).steps == 64
    assert run.history[-1]["steps"] == 64


def test_a_tournament_waits_for_a_reader_of_the_one_that_it_replaces(reader):
    tournament(["cpu", "random"], 2, out="event")
    reader("event/results.json")
    tournament(["line-builder", "random"], 2, out="event", overwrite=True)
    assert "line-builder" in Path("event/results.json").read_text()


def test_a_script_goes_on_and_its_last_best_model_waits(reader):
    sb3_contrib = pytest.importorskip("sb3_contrib")
    from uttt_agents.sb3 import ScoreCallback
    from uttt_env.sb3 import make_vec_env

    Path("best_model.zip").touch()
    told = reader("best_model.zip")
    model = sb3_contrib.MaskablePPO("MlpPolicy", make_vec_env(4), n_steps=16, batch_size=64)
    model.learn(128, ScoreCallback(every=64, games=20, best_model_save_path=".", overwrite=True))
    assert any("this save is skipped" in warning for warning in told)
    assert sb3_contrib.MaskablePPO.load("best_model.zip").num_timesteps == 128


def test_a_best_model_that_is_skipped_keeps_its_statistics(reader):
    sb3_contrib = pytest.importorskip("sb3_contrib")
    from stable_baselines3.common.callbacks import ConvertCallback
    from stable_baselines3.common.vec_env import VecNormalize

    from uttt_agents.sb3 import ScoreCallback
    from uttt_env.sb3 import make_vec_env

    Path("best_model.zip").touch()
    reader("best_model.zip")
    statistics, existed = Path("best_model_vecnormalize.pkl"), []
    envs = VecNormalize(make_vec_env(4, observation="box"))
    scores = ScoreCallback(every=64, games=20, best_model_save_path=".", overwrite=True)
    look = ConvertCallback(lambda *_: existed.append(statistics.exists()) or True)
    sb3_contrib.MaskablePPO("MlpPolicy", envs, n_steps=16, batch_size=64).learn(128, [scores, look])
    assert (any(existed), statistics.exists()) == (False, True)
