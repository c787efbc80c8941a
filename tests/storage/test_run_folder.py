"""No long job loses work: replacing, locking, interrupting and resuming."""

import errno
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import filelock
import pytest

from platforms import Command, native, still_running, windows_lacks, words_of
from support import FIXTURES, UTTT, contents, wait_until
from uttt_agents import make_agent
from uttt_agents.storage.run_files import read_progress
from uttt_agents.storage.run_folder import RunFolder
from uttt_env import FileError
from uttt_env.support import files

CONTENTS = "about.json", "model", "log"
ABOUT = {"about.json": b'{"format": "uttt-test"}'}


def begin(text, overwrite=False):
    def first_files(folder):
        for name, content in (ABOUT | {"model": text.encode()}).items():
            (folder / name).write_bytes(content)

    with RunFolder("run", CONTENTS).starting(first_files, overwrite):
        pass


def interrupt(arguments, when, how="SIGTERM"):
    """The standard error of a command that has to end at a signal, long before its work would."""
    with Command(*arguments) as process:
        try:
            wait_until(lambda: when() or process.poll() is not None)
            process.stop(how)
            told = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert process.returncode == 130, told
    return told


def advice_in(told):
    return words_of(told.rpartition("To go on: uttt ")[2])


def test_a_failure_to_begin_leaves_the_old_run():
    begin("old")
    with (
        pytest.raises(ZeroDivisionError),
        RunFolder("run", CONTENTS).starting(lambda _: 1 / 0, True),
    ):
        pass
    assert sorted(os.listdir("run")) == ["about.json", "model"]
    assert contents("run") == ABOUT | {"model": b"old"}


def test_a_run_that_appeared_meanwhile_is_not_replaced():
    begin("old")
    with pytest.raises(FileError, match="already holds a run"):
        begin("new")
    assert contents("run") == ABOUT | {"model": b"old"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--out file", "file: it is a file, not a folder"),
        ("--out file/run", native("file/run: cannot write")),
        ("--resume", "--resume needs the --out DIR"),
    ],
)
def test_a_place_that_cannot_hold_a_run(uttt, options, cause):
    Path("file").write_text("mine")
    assert cause in uttt("tournament", "cpu", "random", *options.split()).error
    assert contents(".") == {"file": b"mine"}


@windows_lacks("pipes in folders")
def test_a_pipe_is_not_replaced_by_a_file():
    os.mkfifo("pipe")
    with pytest.raises(FileError, match="not a regular file"):
        files.write_text(Path("pipe"), "new")
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize("moves", range(9))
def test_a_kill_while_replacing_leaves_one_whole_run(moves, monkeypatch):
    begin("old")
    Path("run/log").write_text("old"), Path("run/notes").write_text("mine")
    left = iter(range(moves, -1, -1))

    def failing(function):
        return lambda *given, **more: function(*given, **more) if next(left, 0) else 1 / 0

    with monkeypatch.context() as patch:
        for owner, name in (Path, "rename"), (Path, "unlink"), (shutil, "move"):
            patch.setattr(owner, name, failing(getattr(owner, name)))
        try:
            begin("new", overwrite=True)
        except ZeroDivisionError:
            assert moves < 8
    with RunFolder("run", CONTENTS).locked():
        pass
    old = {"model": b"old", "log": b"old"}
    assert contents("run") == ABOUT | {"notes": b"mine"} | ({"model": b"new"} if moves else old)


def test_the_lock_is_released_even_if_removing_its_file_is_interrupted(monkeypatch):
    locks = []
    acquire = filelock.FileLock.acquire
    with monkeypatch.context() as patch:
        patch.setattr(
            filelock.FileLock, "acquire", lambda lock: locks.append(lock) or acquire(lock)
        )
        patch.setattr(Path, "unlink", lambda _path: 1 / 0)
        with pytest.raises(ZeroDivisionError), RunFolder("run").locked():
            pass
    assert [lock.is_locked for lock in locks] == [False]


@pytest.mark.parametrize(
    "command", ["tournament cpu random --out run --overwrite", "eval cpu --record run"]
)
def test_one_writer_at_a_time_until_it_is_killed(uttt, command):
    with subprocess.Popen([*UTTT, "tournament", "mcts:9999999", "cpu", "--out", "run"]) as first:
        wait_until(Path("run/tournament.json").exists)
        refusal = uttt(*command.split(), "--games", 2)
        first.kill()
    assert "another job is writing" in refusal.error
    assert uttt(*command.split(), "--games", 2).status == 0


@windows_lacks("flock")
@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_disk_without_locks_is_not_taken_for_a_second_writer(uttt, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", flock)
    Path("run").mkdir()
    Path("run/.lock").write_text("1\nanother-node\n")
    outcome = uttt("tournament", "cpu", "random", "--games", 2, "--out", "run")
    assert (outcome.status, "this disk has no locks" in outcome.err) == (0, True)
    assert not Path("run/.lock").exists()


def test_a_long_search_can_be_interrupted_and_the_advice_can_be_typed():
    arguments = "tournament", "mcts:99999999", "champion:99999999", "--seed", 3, "--overwrite"
    told = interrupt(arguments, lambda: list(Path().glob("runs/*/tournament.json")))
    (folder,) = Path("runs").iterdir()
    assert advice_in(told) == [*map(str, arguments[:-1]), "--out", str(folder), "--resume"]


@pytest.mark.parametrize("name", ["mcts:99999999", "minimax:12", "search:50000:champion:99"])
def test_a_long_search_in_a_match_can_be_interrupted(name):
    interrupt(["eval", name, "--record", "games"], Path("games").exists)


def test_a_signal_in_a_callback_from_c_is_not_lost():
    source = """
import os, signal, time
class Doomed:
    def __del__(self):
        signal.raise_signal(signal.SIGINT if os.name == "nt" else signal.SIGTERM)
        sum(n for n in range(1000))
def play(observation, mask):
    Doomed()
    time.sleep(20)
"""
    Path("bot.py").write_text(source)
    assert subprocess.run([*UTTT, "eval", "bot.py:play"], check=False).returncode == 130


def test_a_signal_waits_until_a_condition_has_its_lock_back():
    """Raised there, it became "release unlocked lock", with no checkpoint and no advice."""
    source = """
import signal, threading, time
class Lock:
    def __init__(self):
        self.inner = threading.Lock()
        self.__enter__, self.release = self.inner.__enter__, self.inner.release
    def __exit__(self, *error):
        self.inner.release()
    def acquire(self, blocking=True):
        if blocking:
            signal.raise_signal(signal.SIGTERM)
        return self.inner.acquire(blocking)
def play(observation, mask):
    condition = threading.Condition(Lock())
    with condition:
        condition.wait(0)
    time.sleep(20)
"""
    Path("bot.py").write_text(source)
    assert subprocess.run([*UTTT, "eval", "bot.py:play"], check=False).returncode == 130


def test_a_users_endless_loop_can_be_interrupted():
    Path("bot.py").write_text("def play(o, m):\n    open('begun', 'w')\n    while True: pass")
    interrupt(["tournament", "bot.py:play", "cpu"], Path("begun").exists)


def test_no_bot_outlives_a_closed_terminal():
    bot = shlex.join([sys.executable, "-S", str(FIXTURES / "bot.py"), "hang"])
    interrupt(["eval", f"exec:{bot}"], lambda: len(still_running()) == 2, "SIGHUP")
    wait_until(lambda: not still_running(), 10)


@windows_lacks("permission bits")
def test_a_replaced_file_keeps_its_permissions():
    path = Path("private")
    path.touch(0o600)
    files.write_text(path, "new")
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_folder_names_one_agent():
    Path("run").mkdir()
    shutil.copy(FIXTURES / "weights-v2.npz", "run/model.npz")
    assert make_agent("run:10").expansions == 10
    Path("run/model.zip").touch()
    with pytest.raises(FileError, match="name the file that you mean"):
        make_agent("run")


class TestLearners:
    @pytest.fixture(autouse=True)
    def _an_old_run(self, _in_an_empty_folder):
        pytest.importorskip("sb3_contrib")
        shutil.copytree(FIXTURES / "run-v1", "a")
        shutil.copy("a/model.zip", "a/best.zip")

    @pytest.mark.parametrize("opponent", ["a", "sample:a/best.zip"])
    def test_a_run_may_train_against_the_run_that_it_replaces(self, uttt, opponent):
        old = Path("a/model.zip").read_bytes()
        command = "train", "--out", "a", "--opponent", opponent, "--rules", "codingame"
        command += "--policy", "cnn"  # which stays weaker than the old run for that long
        assert uttt(*command, "--overwrite", "--steps", 1).status == 0
        assert Path("a/kept-opponents/0.zip").read_bytes() == old
        assert uttt(*command, "--resume", "--steps", 9000).status == 0
        assert all(row[f"score vs {opponent}"] < 0.45 for row in read_progress(Path("a")))

    @pytest.mark.long
    def test_selfplay_from_its_own_folder_resumes(self, uttt):
        shutil.copy(FIXTURES / "weights-v2.npz", "a/model.npz")
        arguments = (
            "selfplay",
            "--init",
            "a/model.npz",
            "--out",
            "a",
            "--overwrite",
            "--minutes",
            1,
        )
        advice = advice_in(interrupt(arguments, Path("a/snapshots").exists))
        assert advice == ["selfplay", "--out", "a", "--minutes", "1.0", "--resume"]
        assert not {"model.zip", "best.zip", "settings.json"} & set(os.listdir("a"))
        assert uttt(*advice, "--minutes", 0.01).status == 0
        assert make_agent("a").network.settings["parent"]["seed"] == 6

    def test_a_table_or_a_plot_that_cannot_be_written_is_a_warning(self, uttt):
        for name in "progress.csv", "learning-curve.png":
            Path("a", name).unlink(missing_ok=True)
            Path("a", name).mkdir()
        outcome = uttt("train", "--out", "a", "--resume", "--steps", 41_000)
        assert (outcome.status, outcome.err.count("warning: ")) == (0, 2)
