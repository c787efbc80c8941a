"""Move files as programs and spreadsheets write them."""

from pathlib import Path

import numpy as np
import pytest

from support import random_game
from uttt_env import Game, NotationError
from uttt_env.move_text.notation import read_moves

MOVES = [31, 13, 40]


@pytest.mark.parametrize(
    ("notation", "text"),
    [
        ("typed", "1) 2 2 1 2\n2) 2 2\n3) 2 2"),
        ("typed", "(1) 2 2 1 2\n(2) 2 2\n(3) 2 2"),
        ("typed", "First the board and then the cell\n2 2 1 2\n2 2\n2 2"),
        ("typed", "col,row\n2,2\n2,1\n2,2\n2,2"),
        ("codingame", "1. 3 4\n2. 1 4\n3. 4 4"),
        ("codingame", "1. 3 4\n1. 1 4\n1. 4 4"),
        ("codingame", "Move 1: (3, 4)\nMove 2: (1, 4)\nMove 3: (4, 4)"),
        ("codingame", "- 3 4\n- 1 4\n- 4 4"),
        ("codingame", "Column,Row\n4,3\n4,1\n4,4"),
        ("codingame", "col row\n4 3\n4 1\n4 4"),
        ("codingame", "Final\n\nturn;player;row;col;note\n1;X;3;4;hm\n2;O;1;4;\n3;X;4;4;2 2"),
        ("codingame", "| row | col |\n|---|---|\n| 3 | 4 |\n| 1 | 4 |\n| 4 | 4 |"),
        ("codingame", "   row  col\n0    3    4\n1    1    4\n2    4    4"),
        ("codingame", '{"id": 8, "moves": [[3, 4], [1, 4], [4, 4]]}'),
        ("codingame", '[{"col": 4, "row": 3}, {"col": 4, "row": 1}, {"col": 4, "row": 4}]'),
        ("actions", "1. 31 13 2. 40"),
        ("actions", "0: 31\n1: 13\n2: 40"),
        ("actions", "Move 1: 31\nMove 2: 13\nMove 3: 40"),
        ("actions", ",action,reward\n0,31,0.0\n1,13,0.0\n2,40,-1.0"),
        ("actions", "move,player\n31,X\n13,O\n40,X"),
        ("actions", "X: 31\nO: 13\nX: 40"),
        ("actions", "[np.int32(31), np.int32(13), np.int32(40)]"),
        ("actions", "array([31, 13, 40], dtype=int16)"),
        ("actions", "tensor([31., 13., 40.], device='cuda:0')"),
        ("actions", "31. 13. 40."),
        ("board-cell", "4 1\n1 4\n4 4"),
        ("board-cell", "41 14 44"),
        ("board-cell", "1. (4, 1)\n2. (1, 4)\n3. (4, 4)"),
        ("board-cell", "ply;Cell;Board;row;col\n1;1;4;3;4\n2;4;1;1;4\n3;4;4;4;4"),
        ("board-cell", "cell board note\n1 4 a\n4 1 b\n4 4 c"),
        ("board-cell", "board,cell\n4 1\n1 4\n4 4"),
        (
            "board-cell",
            '[{"cell": 1, "board": 4}, {"cell": 4, "board": 1}, {"cell": 4, "board": 4}]',
        ),
        ("board-major", "[37, 13, 40]"),
        ("board-major", "player,action\nX,37\nO,13\nX,40"),
        ("actions", '{"seed": 3, "actions": [31, 13, 40]}'),
    ],
)
def test_every_layout_gives_the_same_game(notation, text):
    assert read_moves(text, Game(), notation)[0].moves == MOVES


@pytest.mark.parametrize("show", [str, repr])
@pytest.mark.parametrize("dtype", [int, float])
def test_a_whole_game_as_numpy_prints_it(show, dtype):
    moves = random_game(3).moves
    assert read_moves(show(np.array(moves, dtype)), Game(), "actions")[0].moves == moves


@pytest.mark.parametrize(
    ("notation", "text", "cause"),
    [
        ("codingame", "x,y\n4,3\n4,1", "columns x, y leave open"),
        ("codingame", "x y\n4 3\n4 1", "columns x, y leave open"),
        ("codingame", "board,cell\n4,1\n1,4", "leave open.*--notation board-cell"),
        ("board-cell", "row,col\n3,4", "--notation codingame"),
        ("board-cell", "board,cell,cell\n4,1,2", "there twice"),
        ("board-cell", "5 9", "from 0 to 8"),
        ("board-cell", "4 1 1", "pairs `board cell`"),
        ("board-cell", "1 4 1\n2 1 4", "header such as move,board,cell"),
        ("board-major", "37 31", r"entry 2 \(31\)"),
        ("typed", "board,row,col\n2,1,1\n1,2,2", "leave open"),
        ("codingame", "row,col\n3,4\n#N/A,4\n4,4", "line 3: '#N/A'"),
        ("codingame", "3 4\n#REF!\n4 4", "line 2: '#REF!'"),
        ("codingame", "row,col\n3,\n,4", "line 2: its col is missing"),
        ("codingame", "1 3 4\n2 1 4", "first column counts up"),
        ("codingame", "1. 3 4\n3. 1 4", "line 2: .*jumps to 3"),
        ("codingame", "move,row,col\n2,1,4\n1,3,4", "move 1 comes after move 2"),
        ("codingame", "row,col\n3,4\n1,4,4", "line 3: 3 cells under 2 columns"),
        ("codingame", "row,col,row\n3,4,1", "a column of moves is there twice"),
        ("actions", "row,col\n3,4", "pass --notation codingame"),
        pytest.param("codingame", "row,col\n3," + "4" * 200_000, "cannot be read", id="huge"),
        ("actions", "game,action\n1,31\n2,13", "several games"),
        ("typed", ",action\n0,31\n1,13", "--notation actions"),
        ("actions", "O 31\nX 13", "--first O"),
        ("actions", "X 31\nX 13", "names X, but O is to move"),
        ("actions", '{"winner": 3}', 'no list of "moves"'),
    ],
)
def test_an_ambiguous_file_is_refused(notation, text, cause):
    with pytest.raises(NotationError, match=cause):
        read_moves(text, Game(), notation)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("text", ["31 13 40", "31 13 40\n", "Zoë\u2019s game\r\n31\u00a013\r\n40"])
def test_short_files_in_every_encoding(uttt, encoding, text):
    Path("moves.txt").write_bytes(text.encode(encoding))
    assert uttt("replay", "moves.txt", "--notation", "actions", "--json").json["moves"] == MOVES


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_wide_encoding_opens_with_its_byte_order_mark_and_is_refused_without(uttt, encoding):
    replay = "replay", "moves.txt", "--notation", "actions", "--json"
    Path("moves.txt").write_bytes("\ufeff# 上\n31 13 40".encode(encoding))
    assert uttt(*replay).json["moves"] == MOVES
    Path("moves.txt").write_bytes("# 上\n31 13 40".encode(encoding))
    assert "without a byte-order mark; save it as UTF-8" in uttt(*replay).error


def test_rules_in_another_programs_json_get_a_note():
    notes = read_moves('{"rules": "super", "moves": [31]}', Game(), "actions")[1]
    assert notes == ['"rules" skipped: --rules sets that']


COMMENTS = {
    "cp1251": "первая партия, ход Њ",
    "cp1252": "Müller",
    "cp1250": "ťah Ťa Źle",
    "koi8-r": "партия",
    "gbk": "第一局对局丨",
    "gb18030": "对局😀",
    "big5": "許功蓋",
    "shift_jis": "表ソ対局ポ",
    "euc-kr": "첫 대국",
    "utf-8": "coding: gbk 上\x85 12 \u2028 13",
    "utf-16": "上 Њ 12",
    "ascii": 'from "uttt-game"',
}


@pytest.mark.parametrize(("encoding", "comment"), COMMENTS.items())
@pytest.mark.parametrize(
    "layout",
    ["# {}\n31 13 40\n", "31 #{0}\r\n13 40 # {0}!", '# {}\n{{"moves": [31, 13, 40]}}'],
    ids=["above", "beside", "json"],
)
def test_a_comment_never_matters(uttt, encoding, comment, layout):
    for length in range(1, len(comment) + 1):  # short files are the hardest to tell
        Path("moves.txt").write_bytes(layout.format(comment[:length]).encode(encoding))
        assert uttt("replay", "moves.txt", "--notation", "actions", "--json").json["moves"] == MOVES


def test_a_comment_beside_a_position_or_a_typed_move(uttt):
    position = Game().after(MOVES).position()
    Path("position.txt").write_bytes(f"# позиция\n{position}\n".encode("cp1251"))
    assert uttt("analyze", "position.txt", "--seconds", 0, "--json").json["position"] == position
    typed = "2 2 2 2 # 对局\n".encode("gbk")
    assert "(action 40)" in uttt("play", "--opponent", "human", keys=typed).out
