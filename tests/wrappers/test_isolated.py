import os
from pathlib import Path

import pytest

from platforms import ON_WINDOWS, Command, still_running
from support import wait_until
from uttt_agents import evaluate, exam, make_agent
from uttt_env import Game
from uttt_env.support.threads import thread_limit

SUBMISSIONS = """
import os, signal, subprocess, sys, time
open(f"{os.getpid()}.pid", "w").close()

def good(observation, mask):
    return mask.argmax()

def sometimes(fault):
    def play(observation, mask):
        if observation[:2].sum() == 4:  # the first move as X
            return fault()
        return mask.argmax()
    return play

def spin():
    while True:
        pass

def deaf():
    if hasattr(signal, "SIGALRM"):
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
    open(f"{child.pid}.pid", "w").close()
    time.sleep(300)

def prints(observation, mask):
    print('{"action": 99}')
    os.write(1, b"raw\\n")
    return mask.argmax()

crashes, exits = sometimes(lambda: 1 / 0), sometimes(lambda: sys.exit(4))
dies, cheats = sometimes(lambda: os._exit(3)), sometimes(lambda: 99)
loops, hangs, asks = sometimes(spin), sometimes(deaf), sometimes(input)
"""


@pytest.fixture(autouse=True)
def _submissions(_in_an_empty_folder):
    Path("s.py").write_text(SUBMISSIONS)


def test_an_isolated_agent_plays_the_same_games_in_one_process():
    for name in "s.py:good", "mcts:5":
        assert (
            evaluate(f"isolated:{name}", "random", 30).by_seat
            == evaluate(name, "random", 30).by_seat
        )
    assert len(list(Path().glob("*.pid"))) == 2  # ours, and one child's
    assert still_running() == [str(os.getpid())]


@pytest.mark.parametrize(
    ("name", "reason", "line"),
    [
        ("crashes", "ZeroDivisionError", "1 / 0"),
        ("exits", "SystemExit: 4", "sys.exit(4)"),
        ("asks", "EOFError", "return fault()"),
        ("loops", "no answer within 0.5 s", "" if ON_WINDOWS else "in spin"),  # it has no alarm
        ("dies", "exited with status 3", ""),
        ("hangs", "no answer within 0.5 s", ""),
        ("cheats", "illegal move 99", ""),
    ],
)
def test_a_fault_forfeits_that_game_alone(name, reason, line):
    result = evaluate("random", f"isolated:500ms:s.py:{name}", 2)
    assert [(each["game"], each["by"]) for each in result.forfeits] == [(1, "opponent")]
    assert reason in result.forfeits[0]["reason"]
    assert line in str(result)
    assert result.by_seat["X"] == evaluate("random", "s.py:good", 2).by_seat["X"]
    wait_until(lambda: still_running() == [str(os.getpid())], 10)


def test_six_submissions_give_a_full_table(uttt):
    names = [f"isolated:300ms:s.py:{n}" for n in ("good", "crashes", "loops", "prints", "cheats")]
    outcome = uttt("tournament", *names, "isolated:line-builder", "--games", 2, "--json")
    assert [len(row) for row in outcome.json["table"].values()] == [5] * 6
    assert outcome.err.count("crashes forfeited") == 1


def test_failures_in_the_exam_are_mistakes():
    Path("bad.py").write_text("def play(observation, mask):\n    raise KeyError('x')")
    result = exam("isolated:bad.py:play")
    assert (result.accuracy, result.illegal_moves) == (0, 0)
    assert "failed in 2550 positions, first by: KeyError" in str(result)


def test_a_submission_that_cannot_load_is_one_line(uttt):
    assert "isolated:s.py:gone: s.py: it has no 'gone'" in uttt("eval", "isolated:s.py:gone").error
    assert still_running() == []


def test_noisy_passes_on_an_isolated_agents_forfeits():
    assert len(evaluate(make_agent("noisy:0.3:isolated:s.py:crashes"), games=6).forfeits) == 3


@pytest.mark.parametrize("how", ["SIGHUP", "SIGKILL"])
def test_no_process_outlives_the_command(how):
    with Command("eval", "isolated:100s:s.py:hangs") as command:
        wait_until(lambda: len(still_running()) == 2)
        command.stop(how)
    wait_until(lambda: not still_running(), 10)


def test_the_child_process_keeps_to_the_callers_thread_limit():
    source = """
from uttt_env.support.threads import allowed_threads
THREADS = allowed_threads()
def play(observation, mask):
    return THREADS
"""
    Path("bot.py").write_text(source)
    with thread_limit(1):
        assert make_agent("isolated:bot.py:play").choose(Game()) == 1
