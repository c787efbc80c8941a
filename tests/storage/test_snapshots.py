import itertools
from pathlib import Path

import pytest

from platforms import native
from uttt_agents import train
from uttt_agents.storage import run_files

pytest.importorskip("sb3_contrib")


def steps_kept():
    return sorted(int(path.stem[5:]) for path in Path("run/snapshots").glob("step-*"))


def test_a_long_run_keeps_a_bounded_and_even_series():
    model = Path("run/model.onnx")
    model.parent.mkdir()
    for steps in range(1, 301):
        model.write_text(str(steps))
        run_files.keep_snapshot(model, steps)
    kept = steps_kept()
    assert (len(kept), kept[0], kept[-1]) == (run_files.MOST_SNAPSHOTS, 1, 300)
    assert max(b - a for a, b in itertools.pairwise(kept)) < 2.5 * 300 / run_files.MOST_SNAPSHOTS
    assert Path(f"run/snapshots/step-{kept[7]}.onnx").read_text() == str(kept[7])


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ({"algorithm": "klent", "games": 8}, "model.onnx"),
        ({"n_envs": 4, "n_steps": 16}, "model.zip"),
    ],
)
def test_each_snapshot_is_the_policy_of_its_step_and_can_be_rated(
    uttt, monkeypatch, options, model
):
    monkeypatch.setattr("uttt_agents.training.loop._EVALUATIONS", 2)
    monkeypatch.setattr("uttt_agents.training.loop.measure", lambda *_: {})
    monkeypatch.setattr("uttt_agents.training.loop.plot_scores", lambda *_: None)
    seen = {}

    def note(row):
        name = native(f"run/snapshots/step-{row['steps']}{Path(model).suffix}")
        seen[name] = Path("run", model).read_bytes()

    train("run", steps=128, batch_size=64, on_row=note, **options)
    assert len(set(seen.values())) == 2
    assert {str(path): path.read_bytes() for path in Path("run/snapshots").iterdir()} == seen
    series = uttt("rate", "run/snapshots/*", "--games", 2, "--json").json["series"]
    assert [each["agent"] for each in series] == list(seen)


@pytest.mark.usefixtures("evaluate_once")
def test_a_new_run_replaces_the_snapshots_but_not_the_users_files_among_them():
    Path("run/snapshots").mkdir(parents=True)
    Path("run/snapshots/mine.onnx").write_text("mine")
    train("run", steps=64, n_envs=4, n_steps=16, batch_size=64)
    old = "run/snapshots/step-64.zip"
    train("run", steps=128, n_envs=8, n_steps=16, batch_size=64, opponent=old, overwrite=True)
    assert (steps_kept(), Path("run/snapshots/mine.onnx").read_text()) == ([128], "mine")
    assert train("run", resume=True, steps=129).history[-1]["steps"] == 256
