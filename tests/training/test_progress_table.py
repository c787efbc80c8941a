"""`progress.csv`, as a spreadsheet saves it again."""

from pathlib import Path

import pytest

from uttt_agents.storage.history import read_progress, write_progress
from uttt_env import FileError

ROWS = [
    {"steps": 8192, "minutes": 0.125, "exam": 0.5},
    {"steps": 1_016_384, "minutes": 1.25, "exam": 0.875},
]


def read(text):
    Path("progress.csv").write_text(text, "utf-8")
    return read_progress(Path())


def test_it_reads_what_it_wrote():
    rows = [row | {'score vs a;b, "c"': 0.25, 'low of score vs a;b, "c"': 0.0} for row in ROWS]
    write_progress(Path(), rows)
    assert read_progress(Path()) == rows


@pytest.mark.parametrize(
    "text",
    [
        "steps;minutes;exam\n8192;0,125;0,5\n1016384;1,25;0,875\n",
        "sep=;\nsteps;minutes;exam\n8.192;0,125;0,5\n1.016.384;1,250;0,875\n",
        'steps,minutes,exam\n"8,192",0.125,50%\n"1,016,384",1.250,87.5 %\n',
        "steps\tminutes\texam\t\n8 192\t0.125\t0.5\t\n\t\t\t\n1016384.0\t1.25\t0.875\t\n",
        "Ten minutes, first run\n\nsteps, minutes, exam\n8192, 0.125, 0.5\n1016384, 1.25, 0.875",
        "exam,minutes,steps\n0.875,1.25,1016384\n0.5,0.125,8192\n",
        ",steps,minutes,exam,note\n0,8192,0.125,0.5,fine\n1,1016384,1.25,0.875,\n,,,0.6875,mean\n",
        "Steps,Minutes,EXAM\n8192,0.125,0.5\n1016384,1.25,0.875\n",
    ],
    ids=["semicolons", "grouped", "formatted", "tabs", "title", "sorted", "notes", "capitals"],
)
def test_a_table_that_was_saved_again(text):
    assert read(text) == ROWS


def test_a_summary_with_its_label_among_the_steps_is_left_out():
    assert read("steps,minutes,exam\n8192,0.125,0.5\n1016384,1.25,0.875\nmean,,0.6875\n") == ROWS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("steps,minutes\n100,soon\n", "line 2: its minutes is 'soon', which is no number"),
        ("title\nminutes,exam\n1,nan\n", "line 3: its exam is 'nan'"),
        ("minutes,exam\n0,5,0,25\n", "line 2: it has more cells than there are columns"),
        ("steps,minutes,exam\n100,1,0.5\n200,,0.6\n", "line 3: it has steps but no minutes"),
        ("examples,minutes\n100\n", "line 2: it has examples but no minutes"),
        ("steps,exam\n100,0.5\n", "no column named minutes"),
    ],
)
def test_a_damaged_table(text, cause):
    with pytest.raises(FileError, match=f"progress.csv: .*{cause}"):
        read(text)
