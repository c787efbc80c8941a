"""What a name stands for, and that it never stands for something else in silence."""

import re
import shutil
from pathlib import Path

import pytest

from platforms import native
from support import FIXTURES, Counting, first_legal
from uttt_agents import Training, compare, evaluate, make_agent, rate, rate_series, tournament
from uttt_agents.evaluation.matches.entrants import expand_pattern
from uttt_env import FileError, OptionError
from uttt_env.players.names import AgentName


def a_run(name):
    Path(name).mkdir()
    shutil.copy(FIXTURES / "weights-v2.npz", f"{name}/model.npz")


@pytest.mark.parametrize(
    ("text", "wrappers", "family", "path", "setting", "runs_code"),
    [
        ("cpu", "", "cpu", None, None, False),
        ("noisy:0.2:sample:mcts:10", "noisy:0.2:sample:", "mcts", None, "10", False),
        ("legal:run:5", "legal:", None, "run/model.npz", "5", False),
        ("isolated:500ms:a/bot.py:play", "isolated:500ms:", None, "a/bot.py", "play", True),
        ("isolated:exec:python bot.zip", "isolated:", "exec", None, "python bot.zip", True),
        ("search:8:net.py:Net:C:/a:b.zip", "search:8:", None, "net.py", "Net", True),
        ("myexec:1.onnx", "", None, "myexec:1.onnx", None, False),
        ("mcts:5 (a Python object)", "", None, None, None, True),
    ],
)
def test_the_parts_of_a_name(text, wrappers, family, path, setting, runs_code):
    a_run("run")
    name = AgentName.parse(text)
    assert (name.wrappers, name.family, name.path) == (wrappers, family, path and Path(path))
    assert (name.setting, name.runs_code, str(name)) == (setting, runs_code, text)


@pytest.mark.parametrize("name", ["champion", "champion:3", "sample:champion:3", "random"])
def test_a_built_in_name_that_hides_a_run_gets_a_warning(uttt, name):
    target = name.removeprefix("sample:")
    a_run(target.partition(":")[0])
    report = uttt("eval", name, "--games", 2, "--json").json
    assert report["rules"] == "standard"  # the run's are codingame
    assert [f"write ./{target}" in warning for warning in report["warnings"]] == [True]
    assert uttt("eval", f"./{target}", "--games", 2, "--json").json["rules"] == "codingame"


@pytest.mark.parametrize("name", ["./minimax", "./search:3", "sample:./search:3", "search"])
def test_a_run_that_is_called_like_a_family_of_agents_plays_by_its_path(name):
    a_run("minimax"), a_run("search")
    assert str(make_agent(name).rules) == "codingame"
    assert make_agent("search:3:mcts:1").simulations == make_agent("minimax:3").depth == 3
    with pytest.raises(OptionError, match="minimax takes a number of plies"):
        make_agent("minimax")


def test_a_path_and_a_pattern_mean_the_run_and_a_rung_means_the_rung():
    a_run("mcts")
    assert make_agent(Path("mcts")).network is not None
    assert compare("mct*", "cpu", games=2).rules == "codingame"
    assert "built-in" not in str(rate("line-builder", games=2))
    assert evaluate(Path("cpu"), games=2).warnings == []


def test_a_tournament_tells_two_objects_of_one_class_apart():
    first, second = Counting(), Counting()
    standings = tournament([first, second, first_legal, "random"], games=2)
    assert set(standings.ratings) == {"Counting", "2: Counting", "first_legal", "random"}
    assert second.name == "Counting"
    for twice in [first, first], ["cpu", "cpu"]:
        with pytest.raises(OptionError, match="each named once"):
            tournament(twice, games=2)


@pytest.mark.parametrize("name", ["run", "sample:run", "run:5", Path("run")])
def test_a_name_of_both_a_zip_and_a_folder_is_refused(name):
    a_run("run"), Path("run.zip").touch()
    message = native("could mean run.zip or the folder run/")
    with pytest.raises(FileError, match=re.escape(message)):
        make_agent(name)
    assert str(make_agent("run/").rules) == "codingame"


def test_a_zip_in_a_run_that_plays_by_onnx_is_not_taken_for_its_model():
    shutil.copytree(FIXTURES / "run-v2-finished", "run")
    shutil.copy(FIXTURES / "run-v1/model.zip", "run")
    with pytest.raises(FileError, match="name the file that you mean"):
        make_agent("run")


@pytest.mark.parametrize("folder", ["run", "sample:cpu"])
@pytest.mark.parametrize("other", ["{}.zip", "{}/model.zip"])
def test_the_result_of_a_run_means_its_own_model(folder, other):
    a_run(folder), Path(other.format(folder)).touch()
    run = Training(folder, f"{folder}/model.npz", "selfplay", "codingame", [])
    assert make_agent(run).network.settings["seed"] == 6
    assert rate_series([run, run], games=2).rules == "codingame"


def test_a_pattern_counts_a_model_once_beside_its_folder_of_logs():
    pytest.importorskip("sb3_contrib")
    Path("runs/a").mkdir(parents=True)
    shutil.copy(FIXTURES / "run-v1/model.zip", native("runs/a.zip"))
    assert expand_pattern("runs/*", []) == [native("runs/a.zip")]


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("lr[1]/snapshots/*", ["lr[1]/snapshots/a"]),
        ("lr[1]*/snapshots/?", ["lr[1]/snapshots/a"]),
        ("lr[1]/snapshots/[ab]", ["lr[1]/snapshots/a"]),
        ("lr[12]/snapshots/*", ["lr1/snapshots/a", "lr2/snapshots/a"]),
    ],
)
def test_brackets_that_are_in_a_name_are_no_pattern(pattern, matched):
    for name in "lr[1]", "lr1", "lr2":
        Path(name, "snapshots").mkdir(parents=True), a_run(f"{name}/snapshots/a")
    assert expand_pattern(pattern, []) == list(map(native, matched))


def test_a_run_with_brackets_and_no_snapshots_is_not_taken_for_another():
    Path("lr1").mkdir(), Path("lr[1]").mkdir(), a_run("lr1/a")
    with pytest.raises(FileError, match="matches no run"):
        expand_pattern("lr[1]/*", [])
