import shlex
import sys
from pathlib import Path

import gymnasium
import pytest

from platforms import still_running
from support import ENV_ID, FIXTURES, UTTT, first_legal, random_game, wait_until
from uttt_agents import ExecBot, evaluate, make_agent
from uttt_agents.codingame.bot import split_command
from uttt_env import AgentError, OptionError, UtttError, sample_legal_actions


def bot(*arguments):
    return shlex.join([sys.executable, "-S", str(FIXTURES / "bot.py"), *arguments])


def test_a_bot_plays_like_the_same_policy_in_python():
    agent = make_agent(f"exec:{bot('none')}")
    theirs = evaluate(agent, "random", 6)
    ours = evaluate(first_legal, "random", 6, opening=0, rules="codingame")
    assert (theirs.by_seat, theirs.rules, theirs.forfeits) == (ours.by_seat, "codingame", [])
    assert "cannot take an opening" in str(theirs)
    assert (len(list(Path().glob("*.pid"))), still_running()) == (6, [])


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("crash", "exited with status 3"),
        ("hang", "no answer within 1 s"),
        ("flood", "flooded"),
        ("flood-lines", "flooded"),
        ("illegal", "which is illegal"),
        ("nonsense", "not `row col`"),
    ],
)
def test_a_faulty_bot_forfeits_and_leaves_nothing_behind(fault, reason):
    result = evaluate("cpu", ExecBot(bot(fault), later_seconds=1), 2)
    assert (result.wins, [forfeit["by"] for forfeit in result.forfeits]) == (2, ["opponent"] * 2)
    assert reason in result.forfeits[0]["reason"]
    assert reason in str(result)
    assert "\x1b" not in str(result)
    wait_until(lambda: not still_running(), 10)


def test_the_command_never_meets_a_shell():
    evaluate(f"exec:{bot('none')} 'two words' ; touch $HOME > x", games=1, seat="X")
    assert next(Path().glob("*.pid")).read_text() == "two words ; touch $HOME > x"
    assert not Path("x").exists()


@pytest.mark.parametrize("name", ["exec", "exec: ", "exec:'open", "exec:./no-such-bot"])
def test_a_bad_command(name):
    with pytest.raises(UtttError, match=r"command|no such executable"):
        make_agent(name)


def test_openings_and_positions_are_refused():
    name = f"exec:{bot('none')}"
    with pytest.raises(OptionError, match="empty board"):
        evaluate(name, opening=4)
    with pytest.raises(OptionError, match="empty board"):
        gymnasium.make(ENV_ID, opponent=name, random_opening=1)
    with pytest.raises(AgentError, match="empty board"):
        make_agent(name).choose(random_game(0, plies=2))


def test_a_bot_is_an_opponent_in_a_vector_environment():
    envs = gymnasium.make_vec(ENV_ID, 3, opponent=f"exec:{bot('none')}", agent="random")
    _, info = envs.reset(seed=0)
    for step in range(70):
        *_, info = envs.step(sample_legal_actions(info["action_mask"], step))
    assert len(list(Path().glob("*.pid"))) > 3 >= len(still_running())
    envs.close()
    assert still_running() == []


def test_our_engine_is_a_bot():
    served = ExecBot(shlex.join([*UTTT, "engine", "line-builder"]), 120, 120)
    direct = evaluate("line-builder", "random", 2, opening=0, rules="codingame")
    result = evaluate(served, "random", 2)
    assert (result.by_seat, result.forfeits) == (direct.by_seat, [])


def test_the_engine_takes_the_legal_moves_in_any_order(uttt):
    legal = "5 5\r\n3 3\r\n3 4\r\n3 5\r\n4 3\r\n4 5\r\n5 3\r\n5 4\r\n"
    assert uttt("engine", "cpu", keys=f"4 4\r\n8\r\n{legal}").out == "3 3\n"


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("hello\n", "expected a move"),
        ("4 4\nmany\n", "number of legal moves"),
        ("4 4\n8\n3 3\n", "ended after 1 of 8"),
        ("4 4\n1\n0 0\n", "not those of codingame rules"),
    ],
)
def test_the_engine_names_bad_input(uttt, keys, cause):
    assert cause in uttt("engine", "cpu", keys=keys).error


def test_a_windows_path_keeps_its_backslashes():
    command = r'C:\bots\a.exe "D:\my files\w" #1'
    assert split_command(command, windows=True) == [r"C:\bots\a.exe", r"D:\my files\w", "#1"]
    assert split_command(r"./a\ b c", windows=False) == ["./a b", "c"]
