"""Memory and start-up time, each in a process of its own."""

import os
import subprocess
import sys
import tempfile
import time
from statistics import median

_FIRST_STEP = """
import gymnasium
env = gymnasium.make("uttt_env:UltimateTicTacToe-v0")
env.reset(seed=0)
env.step(40)
"""

# Prints the peak memory in bytes: before the large batch, and after each 50 steps of it.
_MEMORY = """
import re, gymnasium, uttt_env

def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])

for games in 8, {games}:
    envs = gymnasium.make_vec("UltimateTicTacToe-v0", games, opponent="random")
    observations, info = envs.reset(seed=0)
    for _ in range(1 if games == 8 else 3):
        for _ in range(50):
            actions = uttt_env.sample_legal_actions(info["action_mask"])
            observations, _, _, _, info = envs.step(actions)
        print(peak())
"""


def memory(games: int = 1_000_000) -> dict[str, float]:
    """Peak memory on Linux, including the last step's arrays that a training loop holds."""
    before, early, _, late = map(int, _python(_MEMORY.format(games=games)).split())
    return {
        f"bytes a game at {games:,} games": (late - before) / games,
        f"growth over {100 * games:,} more steps, MB": (late - early) / 1e6,
    }


def startup() -> dict[str, float]:
    """From starting Python to the end of the first step."""
    with tempfile.TemporaryDirectory() as cache:
        seconds = []
        for _ in range(6):
            started = time.perf_counter()
            _python(_FIRST_STEP, NUMBA_CACHE_DIR=cache)
            seconds.append(time.perf_counter() - started)
    return {"first ever, s": seconds[0], "later, s": median(seconds[1:])}


def _python(code: str, **variables: str) -> str:
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=os.environ | variables, text=True)
