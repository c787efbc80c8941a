from pathlib import Path

import pytest

from naive import NaiveGame
from support import endgame
from uttt_env import Game, Record

pytestmark = pytest.mark.kernels


def test_a_position_from_the_command_line_or_a_file(uttt):
    game = endgame(1, "codingame", 9)
    naive = NaiveGame(game.rules, moves=game.moves)
    Path("position.txt").write_text(f"{game.position()}\r\n", "utf-16")
    for target in game.position(), "position.txt":
        report = uttt("analyze", target, "--rules", "codingame", "--seconds", 60, "--json").json
        assert (report["value"], report["proven"]) == (naive.minimax(), True)
        assert -naive.after(report["move"]).minimax() == report["value"]
    shown = uttt("analyze", game.position(), "--rules", "codingame", "--seconds", 60).out
    board = shown.split("\n\nValues")[0].split("\n", 1)[1]
    assert sum(map(board.count, "W=L")) == len(game.legal_moves())


def test_a_saved_game_has_its_mistake_marked(uttt):
    def spoiled(seed):
        game = endgame(seed, "standard", 7)
        naive = NaiveGame(game.rules, moves=game.moves)
        values = {-naive.after(move).minimax(): move for move in game.legal_moves()}
        return {1, -1} <= values.keys() and Game.from_position(game.position()).after([values[-1]])

    Record(next(filter(None, map(spoiled, range(200))))).save("game.json")
    shown = uttt("analyze", "game.json", "--seconds", 60).out
    assert "threw away a win for a loss" in shown
    assert shown.endswith("X: human   O: human\n")
    (mistake,) = uttt("analyze", "game.json", "--seconds", 60, "--json").json["mistakes"]
    assert [mistake[key] for key in ("number", "before", "after", "proven")] == [1, 1, -1, True]


@pytest.mark.parametrize(
    ("target", "cause"),
    [("0" * 92, "93 digits"), ("0" * 92 + "x", "digit 91"), ("gone.json", "cannot read")],
)
def test_a_bad_target(uttt, target, cause):
    assert cause in uttt("analyze", target).error
