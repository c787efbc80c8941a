import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

from platforms import Command
from support import ROOT, wait_until
from uttt_agents import evaluate, rate
from uttt_agents.champion.weights import SHIPPED
from uttt_agents.evaluation.ratings.ladder import ladder
from uttt_env import PRESETS

TOURNAMENT = "tournament", "cpu", "random", "mcts:30", "--games", "60", "--out", "event"


def kept_games(folder="event"):
    return {path.name: path.read_bytes() for path in Path(folder, "games").glob("*.json")}


def test_a_round_robin(uttt):
    report = uttt(*TOURNAMENT, "--json").json
    assert list(report["ratings"]) == ["mcts:30", "cpu", "random"]
    assert report["ratings"]["random"] == {"elo": 0, "interval": [0, 0]}
    assert report["table"]["cpu"]["random"] == evaluate("cpu", "random", 60).score
    assert report["table"]["random"]["cpu"] == pytest.approx(1 - report["table"]["cpu"]["random"])
    assert Path("event/ratings.png").exists() == bool(find_spec("matplotlib"))
    shown = uttt(*TOURNAMENT, "--threads", 1, "--overwrite").out
    assert f"{report['ratings']['cpu']['elo']:.0f} ± " in shown


def test_an_interrupted_run_keeps_its_games_and_resumes(uttt):
    arguments = "tournament", "mcts:200", "mcts:100", "--games", "400", "--threads", "1"
    with Command(*arguments, "--out", "event") as process:
        wait_until(kept_games)
        process.stop("SIGTERM")
        assert "--resume" in process.communicate()[1]
    kept = kept_games()
    assert 0 < len(kept) < 20
    resumed = uttt(*arguments, "--out", "event", "--resume", "--json").json
    assert kept.items() < kept_games().items()
    assert resumed["ratings"] == uttt(*arguments, "--json").json["ratings"]


def test_only_the_same_tournament_resumes(uttt):
    uttt(*TOURNAMENT)
    assert "already holds a run" in uttt(*TOURNAMENT).error
    assert "began with seed 0" in uttt(*TOURNAMENT, "--resume", "--seed", 1).error
    path = Path("event/games/0-1-0000000.json")
    path.write_text(path.read_text().replace('"result": "X"', '"result": "O"'))
    assert "0-1-0000000.json: its games are damaged" in uttt(*TOURNAMENT, "--resume").error


def test_a_changed_model_does_not_resume(uttt):
    arguments = "tournament", "net.npz:1", "cpu", "--games", 2, "--rules", "standard", "--out", "e"
    shutil.copy(SHIPPED / "standard.npz", "net.npz")
    assert uttt(*arguments).status == 0
    Path("net.npz").write_bytes(Path("net.npz").read_bytes() + b"\0")
    assert "began with models" in uttt(*arguments, "--resume").error


@pytest.mark.parametrize("agents", [["cpu"], ["cpu", "cpu"]])
def test_too_few_agents(uttt, agents):
    assert "two or more agents" in uttt("tournament", *agents).error


@pytest.mark.parametrize("rules", PRESETS)
def test_a_rung_is_rated_near_its_published_elo(uttt, rules):
    report = uttt("rate", "line-builder", "--rules", rules, "--json").json
    assert report["elo"] == pytest.approx(ladder(PRESETS[rules])["line-builder"].elo, abs=70)
    assert report["interval"][0] < report["match_interval"][0] < report["elo"]
    assert "line-builder" not in [match["opponent"] for match in report["matches"]]


def test_a_match_against_itself_is_left_out_whatever_its_name():
    placement = rate("noisy:0:champion:1", 40)
    assert "champion:1" not in [match.opponent for match in placement.matches]
    assert "it is the rung champion:1" in str(placement)
    assert placement.match_interval[1] - placement.match_interval[0] > 100


def test_a_tournament_gives_each_warning_once(uttt):
    told = uttt("tournament", "cpu", "random", "line-builder", "mcts:2", "--games", 3).err
    assert told.count("games is odd") == 1


def test_rate_shows_the_place_on_the_ladder(uttt):
    names = [line.split()[0] for line in uttt("rate", "mcts:300").out.splitlines()[2:-1]]
    assert names.index("mcts:1000") < names.index(">") < names.index("mcts:100")


def test_the_docs_publish_the_ladder_that_ships():
    page = (ROOT / "docs/evaluation.md").read_text("utf-8")
    ladders = [ladder(rules) for rules in PRESETS.values()]
    for name in ladders[0]:
        assert f"| `{name}` | {' | '.join(str(rungs[name]) for rungs in ladders)} |" in page
