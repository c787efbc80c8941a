"""`watch --explain`, `analyze --agent`, folders of games, and notebooks."""

import io
import re
import sys
from pathlib import Path
from typing import get_type_hints
from xml.etree import ElementTree

import pytest

import uttt_agents
from platforms import native
from support import random_game
from uttt_agents import exam_positions, solve
from uttt_agents.diagnosis.summary import TurningPoint
from uttt_env import Game, Record

HOSTILE = "<script>$x$\x1b[2J"


def thrown_game():
    """A short game that its first mover throws away with its first move, and then loses."""
    for game, values in exam_positions()[::-1]:
        if {1, -1} <= set(values.values()):
            game.play(min(values, key=values.get))
            while not game.result:
                game.play(uttt_agents.Champion(20_000).choose(game))
            return game
    raise AssertionError


def test_explain_keeps_the_board_fits_the_screen_and_marks_only_proven_mistakes(uttt):
    options = "watch", "sample:mcts:8", "--opponent", "mcts:50", "--games", 3
    frames = re.split("(?m)^(?=Game )", uttt(*options, "--explain", "--record", "games").out)[1:]
    plain = re.split("(?m)^(?=Game )", uttt(*options).out)[1:]
    for frame, original in zip(frames, plain, strict=True):
        lines = frame.rstrip("\n").split("\n")
        assert (len(lines) <= 23, max(map(len, lines)) <= 80) == (True, True)
        assert [line[:43].rstrip() for line in lines[1:22]] == original.split("\n")[1:22]
    first = [int(n) for line in frames[0].split("\n")[5:22] for n in re.findall(r"\d+", line[43:])]
    assert sum(first) == pytest.approx(100, abs=5)
    marks = {m for frame in frames for m in re.findall(r"(?s)^Game (\d).*!! Move (\d+)", frame)}
    assert marks
    for number, ply in marks:
        game = Record.load(f"games/game-000{number}.json").game
        assert solve(game.at(int(ply) - 1)) > -solve(game.at(int(ply)))


def test_explain_refuses_an_agent_without_an_opinion(uttt):
    assert "'cpu' gives no move probabilities" in uttt("watch", "cpu", "--explain").error
    assert "no move probabilities" in uttt("analyze", Game().position(), "--agent", "cpu").error


def test_analyze_shows_an_agent_beside_the_champion(uttt):
    Record(thrown_game()).save("game.json")
    report = uttt("analyze", "game.json", "--agent", "champion:1", "--json").json
    (view,) = report["views"]
    assert sum(move["probability"] for move in view["moves"]) == pytest.approx(1)
    assert len(report["agent_values"]) == len(thrown_game().moves)
    shown = uttt("analyze", "game.json", "--agent", "champion:1").out
    assert re.search(r"Before move 1:.*\*\d.*Value by champion:1", shown, re.S)


def test_a_folder_is_summed_up_and_a_damaged_game_skipped(uttt):
    game = thrown_game()
    players = {game.first: "mine", game.result: "theirs"}
    for number in 1, 2:
        Record(game, players).save(f"games/game-{number}.json")
    Path("games/game-3.json").write_text("{")
    outcome = uttt("analyze", "games", "--seconds", 30, "--json")
    mine, theirs = (outcome.json["by_player"][name] for name in ("mine", "theirs"))
    assert (outcome.json["games"], mine["lost"], mine["proven"], theirs["threw_away"]) == (
        2,
        2,
        2,
        0,
    )
    assert (mine["by_phase"]["moves 1-10"], mine["faded"]) == (2, 0)
    assert mine["by_theme"]["missed a deeper win"] + mine["by_theme"]["missed a win in one"] == 2
    assert native("skipped games/game-3.json") in outcome.err
    assert native("games/game-1.json") in uttt("analyze", "games").out
    Path("empty").mkdir()
    assert "holds no saved game" in uttt("analyze", "empty").error


def test_every_result_shows_as_a_table_with_names_as_text():
    agent, game = uttt_agents.Mcts(5), random_game(0, plies=9)
    agent.name = HOSTILE
    Record(thrown_game(), {"X": HOSTILE, "O": HOSTILE}).save("games/game.json")
    results = [
        uttt_agents.evaluate(agent, games=2),
        uttt_agents.rate(agent, games=2),
        uttt_agents.exam(agent),
        uttt_agents.compare(agent, "cpu", games=2),
        uttt_agents.tournament([agent, "cpu"], games=2),
        uttt_agents.analyze(game, 0.01, agent),
        uttt_agents.review(Record.load("games/game.json"), 30),
        uttt_agents.summarize("games"),
    ]
    for result in results:
        page = ElementTree.fromstring(f"<div>{result._repr_html_()}</div>")
        assert (page.find("table") is not None, page.find(".//script")) == (True, None)
        for text in "".join(page.itertext()), str(result):
            assert ("<script>$x$" in text, "\x1b" in text, "standard" in text) == (
                True,
                False,
                True,
            )


def test_a_turning_point_is_typed_with_the_fields_of_its_mistake():
    own = {"file": str, "name": str, "cost": str}
    assert get_type_hints(TurningPoint) == get_type_hints(uttt_agents.Mistake) | own


def test_a_game_draws_itself():
    picture = ElementTree.fromstring(Game().after([40, 30, 10])._repr_svg_())
    assert sum(shape.tag.endswith("path") for shape in picture) == 3


@pytest.mark.parametrize("name", ["mcts:8", "legal:mcts:8", "noisy:0:mcts:8", "search:8:mcts:2"])
def test_explain_shows_the_search_that_made_the_move(uttt, name):
    frames = re.split("(?m)^(?=Game )", uttt("watch", name, "--explain", "--games", 2).out)[1:]
    panels = ["\n".join(line[43:] for line in frame.split("\n")[5:22]) for frame in frames]
    played = [(re.search(r"\*(\d+)", p)[1], re.findall(r"\d+", p)) for p in panels if "*" in p]
    assert len(played) > 20
    assert [int(share) for share, _ in played] == [max(map(int, shares)) for _, shares in played]


@pytest.mark.parametrize("name", ["mine", "我的"])
def test_results_and_frames_print_where_standard_output_is_cp1252(monkeypatch, name):
    agent, output = uttt_agents.Mcts(5), io.BytesIO()
    agent.name = name
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output, "cp1252", write_through=True))
    print(uttt_agents.watch(agent, explain=True))
    print(uttt_agents.tournament([agent, "cpu"], games=2))
    print(uttt_agents.review(random_game(0, plies=9), 0.01, agent))
    shown = output.getvalue().decode("cp1252")
    assert ("-----" in shown, "±" in shown, "\\u" in shown) == (True, True, name != "mine")
