"""What several test files need."""

import json
import random
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from uttt_agents import train
from uttt_env import Agent, Game

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
ENV_ID, SUPER_ID = "uttt_env:UltimateTicTacToe-v0", "uttt_env:SuperTicTacToe-v0"
UTTT = [sys.executable, "-m", "uttt_agents"]
ANY_BOT = "exec:" + shlex.join([sys.executable, "-S", "-c", "input()"])


def random_game(seed, rules="standard", first="X", plies=81):
    game, rng = Game(rules, first), random.Random(seed)
    while not game.result and len(game.moves) < plies:
        game.play(rng.choice(game.legal_moves()))
    return game


def endgame(seed, rules, most_open_cells):
    """An unfinished random game with few cells left to play in."""
    while True:
        for game in random_game(seed, rules).history()[:-1]:
            digits = game.position()
            open_boards = [board for board in range(9) if digits[81 + board] == "0"]
            if sum(digits[9 * b : 9 * b + 9].count("0") for b in open_boards) <= most_open_cells:
                return game
        seed += 1_000_003


def first_legal(observation, mask):
    return int(np.argmax(mask))


class Counting(Agent):
    """Plays at random from the batch's generators, and notes each batch's size."""

    def __init__(self):
        self.batches = []

    def act(self, batch):
        self.batches.append(len(batch))
        _, masks = batch.observe()
        pairs = zip(batch.generators(), masks, strict=True)
        return [rng.choice(np.flatnonzero(mask)) for rng, mask in pairs]


def assert_same(ours, theirs):
    """Equal values, types and dtypes, all the way down."""
    assert type(ours) is type(theirs)
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        for key in ours:
            assert_same(ours[key], theirs[key])
    elif isinstance(ours, tuple | list) or getattr(ours, "dtype", None) == np.dtype(object):
        for own, other in zip(ours, theirs, strict=True):
            assert_same(own, other)
    elif isinstance(ours, np.ndarray):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    else:
        assert ours == theirs


def python(*arguments, **options):
    """The standard output of a Python process that must succeed."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def readme_script():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    return next(block for block in blocks if "MaskablePPO" in block)


def score_in(output):
    return float(re.findall(r"score (\d\.\d+)", output)[-1])


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def simulated_pairs(rng, score, pairs):
    """Paired games with that expected score, with draws, and with openings that favour a seat."""
    room = min(score, 1 - score)
    expected = score + 0.5 * room * rng.uniform(-1, 1, (pairs, 1)) * [1, -1]
    drawn, luck = 0.4 * room, rng.random((pairs, 2))
    return np.where(luck < drawn, 0.5, luck < drawn / 2 + expected).mean(axis=1)


def tree(folder):
    """Everything below `folder`: each file's bytes, and None for a folder."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in Path(folder).rglob("*")
    }


def settings_of_a_new_run(algorithm, **options):
    """What a run stores in the folder "run", which is stopped before it learns."""

    def stop(_fraction):
        raise KeyboardInterrupt

    shutil.rmtree("run", ignore_errors=True)
    with pytest.raises(KeyboardInterrupt):
        train("run", algorithm, on_progress=stop, **options)
    return json.loads(Path("run/settings.json").read_text())["settings"]


def copy_pickled_opponents():
    """The files that the environments in pickles-v4-files.pkl name, into the current folder."""
    Path("first.py").write_text("def play(observation, mask):\n    return mask.argmax()\n")
    for name in "export-v1.onnx", "sb3-board-policy.zip":
        shutil.copy(FIXTURES / name, name)
