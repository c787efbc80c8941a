import json
import pickle
from pathlib import Path

import gymnasium
import pytest

from support import ENV_ID, UTTT, python
from uttt_agents import make_agent, tournament
from uttt_env import Game

FORMS = """
import dataclasses
from uttt_env import Agent

def function(observation, mask):
    return mask.argmax()

@dataclasses.dataclass
class Class(Agent):
    offset: int = 0
    def act(self, batch):
        return batch.observe()[1].argmax(axis=1)

instance = Class()

def factory(width=3, depth=2):
    return function

def name():
    return "cpu"
"""


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)


@pytest.mark.parametrize("name", ["function", "Class", "instance", "factory", "name"])
def test_every_form_of_agent(name):
    write("my bot.py", FORMS)
    agent = make_agent(f"my bot.py:{name}")
    assert (agent.name, agent.choose(Game().after([40]))) == (f"my bot.py:{name}", 30)


def test_files_and_neighbours_of_one_name_do_not_collide():
    for folder, action in ("a", 3), ("b", 7):
        write(f"{folder}/deep.py", f"ACTION = {action}")
        write(f"{folder}/helper.py", "from deep import ACTION")
        write(f"{folder}/bot.py", "def play(o, m):\n    import helper\n    return helper.ACTION")
    agents = [make_agent(f"{folder}/bot.py:play") for folder in "ab"]
    assert [agent.choose(Game()) for agent in agents * 2] == [3, 7, 3, 7]
    write("a/deep.py", "ACTION = 4")
    assert make_agent("a/bot.py:play").choose(Game()) == 4


def test_a_file_can_unpickle_its_neighbours_class():
    for folder, action in ("a", 3), ("b", 7):
        write(f"{folder}/model.py", f"class Model:\n    def __call__(self, o, m): return {action}")
        code = "import model, pickle; pickle.dump(model.Model(), open('saved', 'wb'))"
        python("-c", code, cwd=folder)
        write(
            f"{folder}/bot.py", f"import pickle\nplay = pickle.load(open('{folder}/saved', 'rb'))"
        )
    assert [make_agent(f"{folder}/bot.py:play").choose(Game()) for folder in "ab"] == [3, 7]


def test_a_file_is_an_opponent_in_subprocesses_and_pickles():
    write("bot.py", "def play(observation, mask):\n    return observation['action_mask'].argmax()")
    options = {"opponent": "bot.py:play", "observation": "dict", "agent": "O"}
    envs = gymnasium.make_vec(ENV_ID, 2, "async", {"context": "spawn"}, **options)
    assert envs.reset()[0]["observation"][:, 1, 0, 0].tolist() == [1, 1]
    envs.close()
    Path("agent").write_bytes(pickle.dumps(make_agent("bot.py:play", "dict")))
    code = (
        "import pickle, uttt_env; print(pickle.load(open('agent', 'rb')).choose(uttt_env.Game()))"
    )
    assert python("-c", code) == "0\n"


def test_what_an_agent_prints_never_reaches_the_json():
    noisy = """
import atexit, ctypes, os, sys
print("loading")
atexit.register(print, "leaving")
def play(observation, mask):
    print("thinking", file=sys.__stdout__)
    os.write(1, b"raw")
    ctypes.CDLL("ucrtbase" if os.name == "nt" else None).puts(b"from C")
    return mask.argmax()
"""
    write("bot.py", noisy)
    assert (
        json.loads(python(*UTTT[1:], "eval", "bot.py:play", "--games", 2, "--json"))["games"] == 2
    )
    assert (
        python(
            *UTTT[1:],
            "engine",
            "bot.py:play",
            input="0 0\n8\n"
            + "".join(f"{a // 9} {a % 9}\n" for a in Game().after([0]).legal_moves()),
        )
        == "0 1\n"
    )


@pytest.mark.parametrize(
    "command", [["eval"], ["tournament", "cpu"], ["play", "--seat", "O", "--opponent"]]
)
def test_an_exception_shows_the_users_own_traceback(uttt, command):
    write("bot.py", "def inner():\n    open('gone')\ndef play(observation, mask):\n    inner()")
    outcome = uttt(*command, "bot.py:play")
    assert outcome.status == 1
    assert [line for line in outcome.err.splitlines() if "File " in line] == [
        f'  File "{Path("bot.py").resolve()}", line 4, in play',
        f'  File "{Path("bot.py").resolve()}", line 2, in inner',
    ]


@pytest.mark.parametrize(
    ("source", "name", "cause"),
    [
        ("", "gone.py:play", "gone.py: cannot read"),
        (FORMS, "bot.py:play", "bot.py: it has no 'play'; it defines function, Class"),
        (FORMS, "bot.py", "as in bot.py:NAME"),
        ("x = 1\nimport nothing", "bot.py:x", "No module named 'nothing' (bot.py, line 2)"),
        ("def play(:", "bot.py:play", "bot.py: it failed to load: SyntaxError"),
        ("raise SystemExit(2)", "bot.py:play", "SystemExit: 2 (bot.py, line 1)"),
        ("def play(board): ...", "bot.py:play", "must take (observation, mask), not (board)"),
        ("class A:\n    def __init__(self, n): ...", "bot.py:A", "missing 1 required"),
        ("play = 3", "bot.py:play", "bot.py:play: 3 is no agent"),
        ("def play(o, m): return [1]", "bot.py:play", "'bot.py:play' answered [1]"),
    ],
)
def test_bad_input_is_one_line(uttt, source, name, cause):
    write("bot.py", source)
    assert cause in uttt("eval", name).error


def test_nothing_stored_runs_a_file(uttt):
    write("bot.py", "open('ran', 'w')\n" + FORMS)
    assert uttt("play", "--opponent", "bot.py:function", "--save", "game.json").status == 0
    write("folder/model.py", "open('ran', 'w')")
    Path("ran").unlink()
    assert "--opponent bot.py:function" in uttt("play", "--resume", "game.json").error
    assert "holds no model" in uttt("eval", "folder").error
    assert not Path("ran").exists()


def test_a_tournament_in_python_takes_names_for_its_agents():
    write("bot.py", FORMS)
    standings = tournament(
        {"mine": "bot.py:function", "last": lambda _, m: 80 - m[::-1].argmax()}, 4
    )
    assert set(standings.ratings) == {"mine", "last"}
    assert "standard rules" in str(standings)
    assert [path.name for path in Path().iterdir()] == ["bot.py"]
