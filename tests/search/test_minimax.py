import pytest

from support import endgame, random_game
from uttt_agents import Minimax, evaluate, solve
from uttt_agents.search import minimax
from uttt_env import PRESETS, Game

pytestmark = pytest.mark.kernels


def plain_minimax(game, depth):
    """For the side to move, without pruning. A win is worth more the sooner it comes."""
    if game.result:
        sign = 0 if game.result == "draw" else 1 if game.result == game.to_move else -1
        return sign * (9000 + depth)
    if depth == 0:
        return minimax.heuristic(game.state)
    return max(-plain_minimax(game.after([move]), depth - 1) for move in game.legal_moves())


@pytest.mark.parametrize("rules", PRESETS)
@pytest.mark.parametrize("nodes_a_call", [7, 10**6])
def test_pruning_and_pausing_lose_no_best_move(rules, nodes_a_call, monkeypatch):
    monkeypatch.setattr(minimax, "_NODES_A_CALL", nodes_a_call)
    for number, game in enumerate(random_game(1, rules).history()[-2:3:-3]):
        depth = 1 + (number + 2) % 3
        values = {m: -plain_minimax(game.after([m]), depth - 1) for m in game.legal_moves()}
        assert values[Minimax(depth).choose(game, number)] == max(values.values())


@pytest.mark.parametrize("rules", PRESETS)
def test_minimax_plays_an_ending_within_its_depth_perfectly(rules):
    for game in (endgame(seed, rules, 8) for seed in range(20)):
        assert -solve(game.after([Minimax(8).choose(game)])) == solve(game)


def test_the_heuristic_is_the_documented_one():
    def of(boards, digits, turn):
        cells = "".join(boards.get(board, "0" * 9) for board in range(9))
        return minimax.heuristic(Game.from_position(cells + digits + turn + "0").state)

    assert minimax.heuristic(Game().state) == 4  # the free move
    assert of({4: "110000000", 1: "220000000"}, "0" * 9, "10") == 4 - 2
    won = {0: "111000000", 4: "111000000", 1: "220200000", 3: "200000000", 5: "200000000"}
    assert of(won, "100010000", "22") == 2 * 2 - (4 * 3 + 4 * 4 + 12)


def test_the_seed_breaks_ties():
    assert len({Minimax(1).choose(Game(), seed) for seed in range(20)}) > 10
    assert len({Minimax(1).choose(Game(), 3) for _ in range(5)}) == 1


def test_a_deeper_search_beats_a_shallower_one():
    assert evaluate("minimax:4", "minimax:2", 200).interval[0] > 0.6


@pytest.mark.parametrize("name", ["minimax", "minimax:0", "minimax:13", "minimax:deep"])
def test_a_bad_depth_is_one_line(uttt, name):
    assert "minimax" in uttt("eval", name).error
