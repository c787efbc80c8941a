import itertools
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from naive import NaiveGame, board_and_cell
from support import random_game
from uttt_env import PRESETS, Batch, Game, OptionError, Rules, make_agent

VARIANTS = [
    Rules("X", full_board, tiebreak)
    for full_board, tiebreak in itertools.product(
        ["drawn", "filler"], ["draw", "last-mover", "most-boards"]
    )
]
pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("rules", VARIANTS, ids=str)
@settings(max_examples=40)
@given(seed=st.integers(0, 2**32), first=st.sampled_from("XO"))
def test_every_position_agrees_with_the_naive_rules(rules, seed, first):
    game, naive, rng = Game(rules, first), NaiveGame(rules, first), random.Random(seed)
    cpu, line_builder = make_agent("cpu"), make_agent("line-builder")
    while not naive.result:
        assert (game.result, game.to_move) == (None, naive.to_move)
        assert game.legal_moves() == naive.legal_moves()
        planes, _ = Batch(rules, game.state[None], np.zeros((1, 1), np.uint64)).observe()
        assert planes.reshape(6, 81).tolist() == naive.planes(naive.to_move)
        assert cpu.choose(game) == naive.first_open_line()
        assert line_builder.choose(game) == naive.line_builder()
        move = rng.choice(naive.legal_moves())
        game.play(move)
        naive.play(move)
    assert (game.result, game.legal_moves()) == (naive.result, [])


def test_random_games_agree_with_openspiel():
    pyspiel = pytest.importorskip("pyspiel")
    for seed in range(200):
        game = random_game(seed)
        state = pyspiel.load_game("ultimate_tic_tac_toe").new_initial_state()
        for position, move in zip(game.history(), game.moves, strict=False):
            board, cell = board_and_cell(move)
            assert state.current_player() == "XO".index(position.to_move)
            if position.forced_board is None:
                assert state.legal_actions() == position.playable_boards()
                state.apply_action(board)
            legal = map(board_and_cell, position.legal_moves())
            assert state.legal_actions() == [c for b, c in legal if b == board]
            state.apply_action(cell)
        assert state.is_terminal()
        assert state.returns()[0] == {"X": 1, "draw": 0, "O": -1}[game.result]


def test_move_counts_from_the_empty_board():
    counts = [1, 81, 720, 6336, 55080, 473256, 4020960, 33782544]
    assert [Game().perft(depth) for depth in range(8)] == counts


def test_three_drawn_boards_are_no_line():
    drawn = "121122211", "212211122", "121122211"
    game = Game.from_position("".join(drawn) + "0" * 54 + "333000000" + "290")
    assert game.result is None
    assert game.playable_boards() == [3, 4, 5, 6, 7, 8]


def test_the_cpu_goes_board_by_board_not_by_action_number():
    game = Game.from_position("121000000" + "0" * 63 + "000000002" + "0" * 9 + "190")
    assert min(game.legal_moves()) == 3
    assert make_agent("cpu").choose(game) == 9


def test_presets():
    assert {
        "standard": Rules("X", "drawn", "draw"),
        "super": Rules("random", "filler", "last-mover"),
        "codingame": Rules("X", "drawn", "most-boards"),
    } == PRESETS
    with pytest.raises(OptionError, match="standard, super, codingame"):
        Game("ultra")
    with pytest.raises(OptionError, match="draw, last-mover, most-boards"):
        Rules(tiebreak="coin")
