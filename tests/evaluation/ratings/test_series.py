"""`uttt rate` of several agents."""

import re
import shutil
from pathlib import Path

import pytest

from platforms import native
from support import FIXTURES, first_legal
from uttt_agents import rate, rate_series
from uttt_env import OptionError


def test_several_agents_are_rated_as_each_alone_in_natural_order(uttt):
    names = ["mcts:3", "mcts:20", "mcts:150"]
    series = uttt("rate", *sorted(names), "--games", 40, "--json").json["series"]
    assert [each["agent"] for each in series] == names
    assert series[0]["elo"] < series[1]["elo"] < series[2]["elo"] == rate(names[2], 40).elo


def test_a_pattern_gives_a_table_and_a_plot(uttt):
    pytest.importorskip("matplotlib"), pytest.importorskip("onnxruntime")
    Path("saved/empty").mkdir(parents=True)
    for step in 10, 9:
        shutil.copy(FIXTURES / "export-v1.onnx", f"saved/step-{step}.onnx")
    outcome = uttt("rate", "sample:saved/*", "--games", 2)
    (plot,) = Path("runs").iterdir()
    assert 0 < outcome.out.index("step-9") < outcome.out.index("step-10")
    assert (str(plot) in outcome.out, plot.read_bytes()[1:4]) == (True, b"PNG")
    assert native("saved/empty holds no model") in outcome.err


def test_objects_keep_their_order():
    result = rate_series(["random", first_legal, "line-builder"], games=2)
    assert [each.agent for each in result.series] == ["random", "first_legal", "line-builder"]
    assert result.plot is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["none/*"], "matches no run or model"),
        (["cpu", "missing.onnx"], "missing.onnx: cannot read"),
        (["cpu", "random", "--games", 0], "games must be"),
        (["cpu", "random", "--plot", "notes.txt"], "is no .png"),
    ],
)
def test_bad_input_is_refused_before_any_game(uttt, monkeypatch, arguments, cause):
    monkeypatch.delattr("uttt_agents.evaluation.ratings.ladder.rate")
    Path("notes.txt").touch()
    assert cause in uttt("rate", *arguments).error


@pytest.mark.parametrize("agents", [["cpu", "random"], "runs/*"])
def test_rate_points_to_the_series(agents):
    with pytest.raises(OptionError, match="rate_series"):
        rate(agents)


@pytest.mark.parametrize("command", [("rate", "bot.py:Bot:*"), ("compare", "bot.py:Bot:*", "cpu")])
def test_only_the_agent_that_is_playing_is_in_memory(uttt, command):
    torch = pytest.importorskip("torch")
    source = """
import gc, torch
class Bot(torch.nn.Linear):
    def __init__(self):
        super().__init__(486, 81)
        gc.collect()
        print(sum(type(each).__name__ == "Bot" for each in gc.get_objects()), "loaded")
    def forward(self, planes):
        return super().forward(planes.flatten(1))
"""
    Path("bot.py").write_text(source)
    Path("saved").mkdir()
    for step in range(4):
        torch.save(torch.nn.Linear(486, 81).state_dict(), f"saved/{step}.pt")
    told = uttt(*(word.replace("*", "saved/*") for word in command), "--games", 2).err
    assert set(re.findall(r"(\d+) loaded", told)) == {"1"}
