"""Whatever a parser is fed, the answer is a result or our own error."""

import contextlib
import json
import re
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from support import FIXTURES, random_game
from uttt_agents.champion.weights import load_network
from uttt_agents.codingame.bot import serve
from uttt_env import Game, Record, Rules, UtttError, make_agent
from uttt_env.move_text.notation import read_moves
from uttt_env.move_text.words import NOTATIONS

SAVE = (FIXTURES / "game-v1.json").read_bytes()
TEXT = st.text() | st.text("0123456789 -,#\n()[]{}x\ufeff\u0663")
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("XO"), inner),
)

pytestmark = pytest.mark.kernels


@st.composite
def mutated(draw, data):
    data = bytearray(data)
    for _ in range(draw(st.integers(1, 3))):
        # Headers and directories sit at the ends, so look there as often as in between.
        at = draw(st.integers(-400, 400) | st.integers(0, len(data))) % (len(data) + 1)
        size = draw(st.integers(0, 3))
        data[at : at + size] = draw(st.binary(min_size=size, max_size=size) | st.binary(max_size=3))
    return bytes(data)


@st.composite
def with_another_value(draw, document):
    """`document` with one value, at any depth, replaced by arbitrary JSON."""
    if not (isinstance(document, dict | list) and document) or draw(st.integers(0, 4)) == 4:
        return draw(JSON)
    key = draw(
        st.sampled_from(list(document if isinstance(document, dict) else range(len(document))))
    )
    changed = document.copy()
    changed[key] = draw(with_another_value(document[key]))
    return changed


def answers(outcome):
    """Success, or a failure of one line."""
    return outcome.status == 0 or outcome.error.startswith("error: ")


@settings(max_examples=400)
@given(
    TEXT | mutated(random_game(0, plies=50).position().encode()).map(lambda b: b.decode("latin"))
)
def test_positions(text):
    with contextlib.suppress(UtttError):
        game = Game.from_position(text)
        assert bool(game.legal_moves()) != bool(game.result)


@settings(max_examples=400)
@given(TEXT, st.sampled_from(NOTATIONS))
@example("2 2 2 2", "typed")
def test_moves(text, notation):
    with contextlib.suppress(UtttError):
        assert read_moves(text, Game(), notation)[0].moves


@settings(max_examples=400)
@given(
    mutated(b"move;player;row;col\n1;X;4;4\n2;O;3;3\n")
    | mutated(b"1. 4 4\n2) (3, 3)\n")
    | mutated(b'{"moves": [{"row": 4, "col": 4}, {"row": 3, "col": 3}]}')
)
@example(b"row,col\n4,4")
def test_tables_and_lists(data):
    with contextlib.suppress(UtttError):
        assert read_moves(data.decode("latin"), Game(), "codingame")[0].moves


@settings(max_examples=300)
@given(
    st.binary()
    | mutated(SAVE)
    | with_another_value(json.loads(SAVE)).map(json.dumps).map(str.encode)
)
def test_saved_games(data):
    Path("game.json").write_bytes(data)
    with contextlib.suppress(UtttError):
        record = Record.load("game.json")
        record.save("again.json")
        assert Record.load("again.json").game.moves == record.game.moves


@settings(max_examples=60)
@given(data=st.binary() | mutated(SAVE) | TEXT.map(str.encode))
def test_the_commands_that_read_games(uttt, data):
    Path("file").write_bytes(data)
    assert answers(uttt("replay", "file"))
    assert answers(uttt("play", "--resume", "file"))
    assert uttt("play", keys=data).status == 0


@pytest.mark.parametrize("name", ["weights-v1.npz", "weights-v2.npz"])
@settings(max_examples=200)
@given(data=st.data())
def test_weights(name, data):
    Path("net.npz").write_bytes(data.draw(mutated((FIXTURES / name).read_bytes())))
    with contextlib.suppress(UtttError):
        assert load_network(Path("net.npz")).width == 16


@settings(max_examples=40)
@given(data=st.data())
def test_models(data):
    pytest.importorskip("sb3_contrib")
    Path("model.zip").write_bytes(data.draw(mutated((FIXTURES / "run-v1/model.zip").read_bytes())))
    with contextlib.suppress(UtttError):
        assert make_agent("model.zip").choose(Game()) in range(81)


@settings(max_examples=60)
@given(data=st.data(), name=st.sampled_from(["tournament.json", "games/0-1-0000000.json"]))
def test_tournament_folders(uttt, data, name, monkeypatch):
    monkeypatch.setattr("uttt_agents.evaluation.ratings.tournament._plot", lambda *_: None)
    arguments = "tournament", "cpu", "random", "--games", 2, "--out", "event"
    uttt(*arguments, "--overwrite")
    path = Path("event", name)
    path.write_text(json.dumps(data.draw(with_another_value(json.loads(path.read_text())))))
    assert answers(uttt(*arguments, "--resume"))


@settings(max_examples=300)
@given(
    st.sampled_from(["", "mcts:", "champion:", "~", "noisy:", "sample:"]),
    st.text() | st.integers(-3, 99).map(str),
    st.sampled_from(["", ".npz", ".py:f"]),
)
@example("mcts:", "7", "")
def test_agent_names(prefix, text, suffix):
    name = prefix + text + suffix
    try:
        assert make_agent(name).name == name
    except UtttError:
        assert not re.fullmatch("(mcts|champion):[1-9][0-9]?", name)


@settings(max_examples=200)
@given(st.lists(TEXT | st.sampled_from(["-1 -1", "4 4", "0", "1", "81"])))
def test_a_referees_lines(lines):
    """Whatever follows a good first turn, that turn is answered and nothing else is."""
    first_turn = ["4 4", "8", "3 3", "3 4", "3 5", "4 3", "4 5", "5 3", "5 4", "5 5"]
    answers = []
    with contextlib.suppress(UtttError):
        answers.extend(serve(make_agent("cpu"), Rules(), first_turn + lines))
    assert answers == ["3 3"]
