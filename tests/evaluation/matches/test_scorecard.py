"""One agent against several opponents, and the opponent to try next."""

import json
from dataclasses import replace

import pytest

from support import first_legal
from uttt_agents import RandomAgent, evaluate, summarize
from uttt_agents.evaluation.matches.results import advice_after_beating
from uttt_env import OptionError, Rules

THREE = ["cpu", "random", "mcts:10"]
FLAGS = [word for name in THREE for word in ("--opponent", name)]


def untimed(result):
    return replace(result, seconds_per_move={})


def test_each_row_is_the_evaluation_against_that_opponent_alone():
    table = evaluate("minimax:1", THREE, games=60, seed=2)
    alone = [evaluate("minimax:1", name, games=60, seed=2) for name in THREE]
    assert [*map(untimed, table.matches)] == [*map(untimed, alone)]
    assert len(evaluate("random", ["cpu"], games=2).matches) == 1


def test_a_scorecard_has_text_html_and_json(uttt):
    table = evaluate("minimax:1", tuple(THREE), games=60)
    assert uttt("eval", "minimax:1", *FLAGS, "--games", 60).out == f"{table}\n"
    for line, match in zip(str(table).splitlines()[4:7], table.matches, strict=True):
        counts = [str(each) for each in (match.wins, match.draws, match.losses)]
        assert line.split()[:5] == [match.opponent, *counts, f"{match.score:.3f}"]
        assert len(line.split()) == (9 if match.opponent == "cpu" else 8)  # with the turned score
    assert table._repr_html_().count("<tr>") == 4
    printed = uttt("eval", "minimax:1", *FLAGS, "--games", 60, "--json").json
    assert [match["score"] for match in printed["matches"]] == [m.score for m in table.matches]
    assert printed.keys() == json.loads(json.dumps(table.to_json())).keys()


def test_rows_under_other_rules_say_so():
    (opponent := RandomAgent()).rules = Rules.from_json("super")
    lines = str(evaluate("random", ["cpu", opponent], games=2)).splitlines()
    assert [line.split()[-2] for line in lines[4:6]] == ["standard", "super"]


def test_objects_of_one_name_are_told_apart():
    table = evaluate("random", [lambda _, m: m.argmax(), lambda _, m: m.nonzero()[0][-1]], 2)
    assert [match.opponent for match in table.matches] == ["<lambda>", "2: <lambda>"]


@pytest.mark.parametrize(
    ("opponents", "message"),
    [
        (["cpu", "random", "cpu"], "the opponent cpu is named twice"),
        ([first_legal, first_legal], "the opponent first_legal is named twice"),
        (["cpu", "mtcs:100"], "unknown agent 'mtcs:100'"),
        ([], "number of opponents"),
    ],
)
def test_a_bad_list_is_refused_before_any_game(opponents, message, tmp_path):
    with pytest.raises(OptionError, match=message):
        evaluate("random", opponents, record="games")
    assert not (tmp_path / "games").exists()


def test_one_folder_records_the_games_against_all(uttt):
    outcome = uttt("eval", "line-builder", *FLAGS, "--games", 2, "--record", "games")
    assert "Saved 6 games in games" in outcome.err
    assert summarize("games", seconds=0).by_player.keys() == {"line-builder", *THREE}


@pytest.mark.parametrize("command", [["watch", "cpu"], ["compare", "cpu", "random"]])
def test_other_commands_drop_no_opponent_in_silence(uttt, command):
    assert "takes one --opponent" in uttt(*command, *FLAGS).error


def test_an_opponent_that_is_always_beaten_points_to_the_next():
    advice = "It wins almost always, so try a stronger opponent, such as mcts:100."
    assert advice in str(evaluate("champion:1", games=50))
    assert advice in str(evaluate("champion:1", ["cpu", "random"], games=50))
    assert "stronger" not in str(evaluate("champion:1", ["cpu", "champion:100"], games=50))
    assert "stronger" not in str(evaluate("random", games=50))


@pytest.mark.parametrize(
    ("beaten", "rules", "following"),
    [
        (["mcts:100", "cpu"], "standard", "champion:1"),
        (["champion:1"], "super", "champion:100"),
        (["champion:5000"], "standard", "opponent"),
        (["cpu", "mcts:10000"], "standard", "opponent"),
        (["mcts:100"], "Rules(...)", "opponent"),
    ],
)
def test_the_next_opponent_is_stronger_than_all_so_far_and_exists(beaten, rules, following):
    assert advice_after_beating(beaten, rules).split()[-1] == following
