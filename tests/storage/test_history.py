"""A run's history comes from its checkpoint, or else from `progress.csv` as the run wrote it."""

import shutil
from pathlib import Path

import pytest

from support import FIXTURES
from uttt_agents.evaluation.ratings.compare_curves import _history
from uttt_agents.storage.run_files import read_progress, write_progress
from uttt_env import FileError

ROWS = [
    {"steps": 8192, "minutes": 0.125, "exam": 0.5},
    {"steps": 1_016_384, "minutes": 1.25, "exam": 0.875},
]


def read(text):
    Path("progress.csv").write_text(text, "utf-8")
    return read_progress(Path())


def test_progress_csv_reads_back_as_written():
    rows = [row | {'score vs a;b, "c"': 0.25, 'low of score vs a;b, "c"': 0.0} for row in ROWS]
    write_progress(Path(), rows)
    assert read_progress(Path()) == rows


@pytest.mark.parametrize("name", ["run-v1", "run-v2-finished", "run-v3-ppo", "run-v3-imitation"])
def test_what_a_spreadsheet_does_to_the_table_changes_no_curve(name):
    shutil.copytree(FIXTURES / name, "run")
    written = read_progress(Path("run"))
    Path("run/progress.csv").write_text("My run\nsteps;minutes;exam\n8.192;0,125;50 %\n")
    assert _history("run") == written
    Path("run/progress.csv").unlink()
    assert _history("run") == written != []


def test_a_selfplay_run_has_its_history_in_its_checkpoint_too():
    Path("run").mkdir()
    for name in "model.npz", "checkpoint.npz":
        shutil.copy(FIXTURES / "checkpoint-v2.npz", f"run/{name}")
    assert _history("run")[0]["generation"] == 1


def test_a_run_without_its_checkpoint_uses_progress_csv():
    shutil.copytree(FIXTURES / "run-v3-imitation", "run")
    stored = _history("run")
    Path("run/checkpoint.npz").unlink()
    assert _history("run") == stored


def test_a_column_that_later_rows_lack():
    rows = [ROWS[0] | {"loss": 0.5}, ROWS[1]]
    write_progress(Path(), rows)
    assert read_progress(Path()) == rows


def test_rows_and_columns_in_another_order():
    assert read("\ufeffexam,minutes,steps\r\n0.875,1.25,1016384\r\n0.5,0.125,8192\r\n") == ROWS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("steps,minutes\n100,soon\n", "line 2 is not as the run wrote it: .*'soon'"),
        ("steps;minutes;exam\n8192;0,125;0,5\n", "line 2 is not as the run wrote it"),
        ("minutes,exam\n1,nan\n", "a number that is not finite"),
        ("minutes,exam\n0,5,0,25\n", "line 2 is not as the run wrote it"),
        ("steps,minutes,exam\n100,1,0.5\n200,,0.6\n", "line 3 is not as the run wrote it"),
        ("examples,minutes\n100\n", "line 2 is not as the run wrote it"),
        ("steps,exam\n100,0.5\n", "no column named minutes"),
    ],
)
def test_any_other_table_is_refused(text, cause):
    with pytest.raises(FileError, match=f"progress.csv: .*{cause}"):
        read(text)
