import pytest

from uttt_env import Game, NotationError
from uttt_env.move_text.notation import read_moves

MOVES = [30, 10, 31]


@pytest.mark.parametrize(
    "text",
    [
        "2 2 1 1 2 2 1 2\n",
        "2,2\r\n1,1\r\n\r\n2,2\r\n1,2",
        "2\t2\r1\t1\r2\t2\r1\t2",
        "[(2, 2), (1, 1), (2, 2), (1, 2)]",
        '"2";"2";"1";"1"\n"2";"2";"1";"2"',
        "22 11 22 12",
        "2.0,2.0\n1.0,1.0\n2.0,2.0\n1.0,2.0",
        "2.000e+00 2.000e+00 1 1 2 2 1 2",
        "```text\n2 2 1 1 2 2 1 2\n```",
        "2211 2212",
        "2-2 1-1 2-2 1-2",
        "\ufeff# 3 3\n2 2 1 1  # the centre, 1 1\n2 2\u00a01 2",
        "Game 1, played 2024-03-01\nrow,col\n2 2 1 1 2 2 1 2",
        "My game\n=======\n2 2 1 1 2 2 1 2",
        "\uff12 \uff12 1 1 2 2 1 2",
    ],
)
def test_every_way_of_writing_gives_the_same_game(text):
    assert read_moves(text, Game())[0].moves == MOVES


@pytest.mark.parametrize(
    ("notation", "text"),
    [("codingame", "-1 -1\n3 3\n1 1\n3 4"), ("codingame", "33 11 34"), ("actions", "[30, 10, 31]")],
)
def test_other_notations(notation, text):
    assert read_moves(text, Game(), notation)[0].moves == MOVES


def test_a_refused_pair_is_skipped_with_a_note():
    game, notes = read_moves("2 2 2 2\n2 2\n1 1", Game())
    assert game.moves == [40, 30]
    assert notes == ["line 2, entry 3 (2 2) skipped: cell 2 2 of board 5 is taken"]


@pytest.mark.parametrize(
    ("notation", "text", "cause"),
    [
        ("typed", "2 2\n1 1\n2", "line 3: an odd count"),
        ("typed", "2 2", "a board but no cell"),
        ("typed", "2 2 1 1\nthen 2 2", "line 2: 'then'"),
        ("typed", "moves: 2 2 1 1\n2 2", "line 1: 'moves:'"),
        ("typed", "NaN,2\n1,1\n2,2", "line 1: 'NaN'"),
        ("typed", "2.2 1.1", "line 1: '2.2'"),
        ("typed", "2. 2 2", "line 1: .*numbering"),
        ("typed", "2 2 4 4", "from 1 to 3"),
        ("typed", "2 2 -1 1", "'-1'"),
        ("typed", "# nothing", "no moves"),
        ("actions", "40 81", "from 0 to 80"),
        ("actions", "40\n40", "line 2, entry 2 .*taken"),
    ],
)
def test_what_is_ambiguous_names_the_place(notation, text, cause):
    with pytest.raises(NotationError, match=cause):
        read_moves(text, Game(), notation)
