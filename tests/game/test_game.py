import copy
import pickle

import numpy as np
import pytest

from support import random_game
from uttt_env import (
    PRESETS,
    Game,
    GameOverError,
    IllegalMoveError,
    InvalidActionError,
    NotationError,
)

START = "0" * 90 + "190"
pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("move", [-1, 81, 2**70, 4.0, True, np.True_, "4", None, np.array([4])])
def test_an_invalid_action_is_refused(move):
    game = Game()
    with pytest.raises(InvalidActionError, match="0 to 80"):
        game.play(move)
    assert game.position() == START


@pytest.mark.parametrize(("move", "reason"), [(40, "taken"), (0, "outside the board in play")])
def test_an_illegal_move_names_the_cause_and_the_choices(move, reason):
    game = Game().after([40])
    with pytest.raises(IllegalMoveError, match=rf"{reason}.*\[30, 31, 32, 39, 41, 48, 49, 50\]"):
        game.play(move)
    assert game.moves == [40]


def test_no_move_follows_the_end():
    with pytest.raises(GameOverError):
        random_game(0).play(0)


def test_copies_are_independent():
    game = Game().after([40])
    for twin in game.copy(), copy.copy(game), copy.deepcopy(game), pickle.loads(pickle.dumps(game)):
        twin.play(30)
        assert (twin.moves, game.moves, game.to_move) == ([40, 30], [40], "O")


def test_a_copy_keeps_a_forfeit_and_the_attributes_of_its_user():
    game = Game().after([40])
    game.note = "mine"
    game.forfeit("crashed")
    for twin in game.copy(), copy.deepcopy(game), pickle.loads(pickle.dumps(game)):
        assert (twin.note, twin.result, twin.forfeit_reason) == ("mine", "X", "crashed")
        twin.note = "yours"
        assert game.note == "mine"


def test_a_forfeit_loses_for_the_side_to_move():
    game = Game().after([40])
    game.forfeit("crashed")
    assert (game.result, game.legal_moves(), game.perft(2)) == ("X", [], 0)
    assert game.at(1).result is None


def test_cells_of_a_position_go_board_by_board():
    assert Game().position() == START
    assert Game().after([9]).position() == "0001" + "0" * 86 + "230"


@pytest.mark.parametrize("rules", PRESETS)
def test_every_position_reads_back(rules):
    for seed in range(15):
        for game in random_game(seed, rules, "XO"[seed % 2]).history():
            read = Game.from_position(game.position(), rules)
            assert read.position() == game.position()
            assert (read.legal_moves(), read.result) == (game.legal_moves(), game.result)


def test_a_position_may_be_broken_over_lines():
    assert Game.from_position(f"\ufeff {START[:81]}\r\n{START[81:]}\n").position() == START


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (START[1:], "93 digits, not 92"),
        (None, "not NoneType"),
        ("3" + START[1:], "digit 1 "),
        ("\u0661" + START[1:], "digit 1 "),
        ("0" * 90 + "090", "digit 91"),
        ("111222" + START[6:], "both players"),
        ("111220" + "0" * 84 + "290", "make it won by X"),
        ("0" * 81 + "100000000190", "make it undecided"),
        ("11" + "0" * 88 + "290", "2 X and 0 O"),
        ("1" + START[1:], "X cannot be to move"),
        ("111220" + "0" * 75 + "100000000200", "forced board 0 is closed"),
        ("111000000" * 3 + "220220000" * 2 + "2" + "0" * 35 + "111000000190", "X has three boards"),
        ("0" * 90 + "191", "calls the game won by X"),
    ],
)
def test_a_bad_position_names_its_fault(text, cause):
    with pytest.raises(NotationError, match=cause):
        Game.from_position(text)


def test_a_drawn_board_contradicts_super_rules():
    with pytest.raises(NotationError, match="won by X or won by O"):
        Game.from_position("121122211" + "0" * 72 + "300000000290", "super")


@pytest.mark.parametrize("rules", PRESETS)
def test_undo_walks_back_through_every_position(rules):
    game = random_game(1, rules, "O")
    for earlier in game.history()[-2::-1]:
        assert game.moves[-1] == game.undo()
        assert (game.state.tolist(), game.result) == (earlier.state.tolist(), None)
        assert game.legal_moves() == earlier.observe()[1].nonzero()[0].tolist()
    with pytest.raises(IllegalMoveError, match="no move to undo"):
        game.undo()
