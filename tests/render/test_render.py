import contextlib
import json
import os
import re
import subprocess
import sys

import gymnasium
import numpy as np
import pytest

from platforms import windows_lacks
from support import ENV_ID, FIXTURES, random_game
from uttt_env import Game
from uttt_env.drawing.board import action_at, place_of
from uttt_env.render.image import draw_image
from uttt_env.render.text import draw_frame, without_colour

TRANSCRIPTS = json.loads((FIXTURES / "ultimate-transcripts.json").read_text())["cases"]


def frame_after(*actions, **options):
    env = gymnasium.make(ENV_ID, **options)
    env.reset()
    for action in actions:
        env.step(action)
    return env.render()


def shown_in_a_terminal(code):
    """The text that is left once the program's frames have replaced each other."""
    ours, its = os.openpty()
    os.write(ours, b"\n")  # typed ahead
    variables = os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
    command, output = [sys.executable, "-c", code], b""
    with subprocess.Popen(command, stdin=its, stdout=its, stderr=its, env=variables):
        os.close(its)
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while chunk := terminal.read(4096):
                output += chunk
    screen, *redraws = re.split(r"\x1b\[(\d+)F\x1b\[J", output.decode())
    for lines_up, text in zip(redraws[::2], redraws[1::2], strict=True):
        screen = "\n".join([*screen.split("\n")[: -1 - int(lines_up)], text])
    return screen


@pytest.mark.parametrize("case", TRANSCRIPTS, ids=lambda case: case["name"])
def test_the_board_matches_the_original_programs(case):
    assert str(Game().after(case["moves"])).split("\n") == case["picture"]


def test_the_header_says_what_colour_shows(monkeypatch):
    coloured = frame_after(40, render_mode="ansi")
    monkeypatch.setenv("NO_COLOR", "1")
    plain = frame_after(40, render_mode="ansi")
    assert plain == (
        "X wins: 0   O wins: 0   Draws: 0\nX to move in board 1\n"
        f"Last move: board 5, cell 1 1 (action 30)\n\n{Game().after([40, 30])}\n"
    )
    assert "\x1b[1;31mX" in coloured
    assert "\x1b[1;36;7mO" in coloured
    assert coloured.count("\x1b[1;33m---") == 2


def test_colour_changes_no_character():
    for game in random_game(3).history():
        assert without_colour(draw_frame(game, {}, colour=True)) == draw_frame(game, {})


def test_the_score_runs_over_episodes():
    env = gymnasium.make(ENV_ID, render_mode="ansi")
    for _ in range(2):
        env.reset()
        env.step(40)
        env.step(40)
    assert env.render().startswith("X wins: 0   O wins: 2   Draws: 0\nO wins: X forfeits (illegal")


def test_a_reply_replaces_the_agents_move_only_in_a_terminal(capsys, monkeypatch):
    assert frame_after(40, render_mode="human") is None
    piped = capsys.readouterr().out
    assert piped.index("Last move: board 5, cell 2 2") < piped.index("Last move: board 5, cell 1 1")
    assert (piped.count("X wins:"), "\x1b" in piped) == (4, False)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    frame_after(40, render_mode="human")
    assert capsys.readouterr().out.count("\x1b[21F") == 1
    assert not {"write", "flush"} & vars(sys.stdout).keys()


@pytest.mark.parametrize(
    "say",
    [
        "print('mine')",
        "print('mine', end='')",
        "logging.warning('mine')",
        "input('mine')",
        "os.write(1, b'mine')",
    ],
)
@windows_lacks("pseudo-terminals of this kind")
def test_human_erases_nothing_that_is_printed_between_steps(say):
    code = f"""
import gymnasium, logging, os
logging.basicConfig()
env = gymnasium.make("{ENV_ID}", render_mode="human")
env.reset(), env.step(40), {say}, env.step(10)
"""
    *left, below = shown_in_a_terminal(code).split("X wins:")[1:]
    frames = [(frame.count("---|---|---"), "mine" in frame) for frame in left]
    assert frames == [(18, False), (18, True)]
    assert (below.count("---|---|---"), "(action 31)" in below) == (18, True)


@windows_lacks("pseudo-terminals of this kind")
def test_watch_redraws_in_place_unless_a_player_could_print():
    code = "import uttt_agents; print(uttt_agents.watch({}, delay=0, opening=0).games)"
    assert shown_in_a_terminal(code.format("'cpu'")).count("X wins:") == 1
    talking = "lambda _, mask: print('mine', mask.argmax()) or mask.argmax()"
    shown = shown_in_a_terminal(code.format(talking))
    moves = re.findall(r"\(action (\d+)\)", shown)
    assert re.findall(r"mine (\d+)", shown) == moves[::2] != []


def test_the_picture_marks_the_right_cells():
    image = frame_after(0, render_mode="rgb_array")
    assert (image.shape, image.dtype) == ((384, 384, 3), np.uint8)
    red, _, blue = image[30, 30].astype(int)
    assert red > blue + 100
    pictures = {draw_image(game).tobytes() for game in random_game(0).history()}
    assert len(pictures) == len(random_game(0).moves) + 1


def test_each_cell_is_found_where_it_is_drawn():
    for action in range(81):
        x, y = place_of(action)
        assert str(Game().after([action])).split("\n")[y][x + 1] == "X"
        assert [action_at(x + offset, y) for offset in range(-1, 4)] == [None, *[action] * 3, None]


@pytest.mark.parametrize("mode", ["ansi", "rgb_array"])
def test_a_list_of_frames_has_every_move_once(mode):
    env = gymnasium.make(ENV_ID, render_mode=f"{mode}_list")
    env.reset(), env.step(40), env.step(10)
    frames = env.render()
    env.step(10)
    *played, forfeited = frames + env.render()
    draw = draw_image if mode == "rgb_array" else lambda game: draw_frame(game, {}, colour=True)
    moves = env.unwrapped.game.moves
    np.testing.assert_equal(played, [draw(Game().after(moves[:ply])) for ply in range(5)])
    assert mode == "rgb_array" or forfeited.startswith("X wins: 0   O wins: 1")
    assert (env.render(), len(env.reset() and env.render())) == ([], 1)


@pytest.mark.parametrize("autoreset_mode", ["NextStep", "SameStep"])
def test_the_vector_environment_lists_frames_as_single_ones_do(autoreset_mode):
    options, mode = {"render_mode": "ansi_list"}, {"autoreset_mode": autoreset_mode}
    ours = gymnasium.make_vec(ENV_ID, 2, **options, **mode)
    theirs = gymnasium.make_vec(ENV_ID, 2, "sync", vector_kwargs=mode, **options)
    ours.reset(seed=0), theirs.reset(seed=0)
    for actions in [40, 0], [40, 9], [40, 40], [10, 10]:
        ours.step(actions), theirs.step(actions)
        assert ours.render() == theirs.render() != ([], [])
    pictures = gymnasium.make_vec(ENV_ID, 2, render_mode="rgb_array_list")
    pictures.reset(), pictures.step([40, 0])
    assert np.shape(pictures.render()) == (2, 3, 384, 384, 3)
