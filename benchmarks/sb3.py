"""Stable-Baselines3 on one core, with KLENT at the same CPU time beside it."""

import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import ConvertCallback

from benchmarks.networks import tactical_small
from benchmarks.training import SEEDS, run_training, with_medians
from examples.textbook_resnet import tactical
from uttt_agents import evaluate
from uttt_agents.sb3 import BoardPolicy, MaskedDQN, ScoreCallback, SelfPlayCallback, ppo_settings
from uttt_env.sb3 import make_vec_env

_SMALL = "benchmarks/networks.py:tactical_small"
_TEXTBOOK = "examples/textbook_resnet.py:tactical"
_NETWORKS = {_SMALL: tactical_small, _TEXTBOOK: tactical}


def table() -> dict[str, Any]:
    return {f"{name}: {key}": value for name in ROWS for key, value in row(name).items()}


def row(name: str) -> dict[str, Any]:
    return with_medians([ROWS[name](seed) for seed in SEEDS])


def _command(algorithm: str, seconds: int, policy: str, seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        options = f"--algorithm {algorithm} --policy {policy} --minutes {seconds / 60}"
        return run_training(folder, options, seed, threads=1) | _scores(folder)


def _script(algorithm: str, seconds: int, count: int, network: str, seed: int) -> dict[str, float]:
    """In a process of its own, whose peak memory is the script's."""
    with tempfile.TemporaryDirectory() as folder:
        file = f"{folder}/model.zip"
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            figures = process.submit(
                _learn, algorithm, seconds, count, network, seed, file
            ).result()
        return figures | _scores(file if network == "board" else f"trusted:{file}")


def _learn(
    algorithm: str, seconds: int, count: int, network: str, seed: int, file: str
) -> dict[str, float]:
    """As the examples do, but the CPU clock ends the run."""
    torch.set_num_threads(1)
    envs = make_vec_env(count, agent="random", random_opening=(0, 30))
    if algorithm == "dqn":
        model = MaskedDQN(env=envs, seed=seed)
    else:
        own = {} if network == "board" else {"network": _NETWORKS[network]}
        model = MaskablePPO(BoardPolicy, envs, policy_kwargs=own, seed=seed, **ppo_settings(envs))
    end = time.process_time() + seconds
    in_time = ConvertCallback(lambda *_: time.process_time() < end)
    model.learn(2**62, [SelfPlayCallback(), ScoreCallback("cpu", "mcts:100", verbose=0), in_time])
    model.save(file)
    # Not `ru_maxrss`, which a process inherits from its parent.
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {"peak memory, MB": int(peak) / 1000, "million moves": model.num_timesteps / 1e6}


def _scores(agent: str) -> dict[str, float]:
    scores = {name: evaluate(agent, name).score for name in ("mcts:100", "champion:1")}
    return scores | {"search:32": evaluate(f"search:32:{agent}", "mcts:100").score}


ROWS = {
    "script-60": partial(_script, "ppo", 60, 512, "board"),
    "train-60": partial(_command, "ppo", 60, "board"),
    "dqn-60": partial(_script, "dqn", 60, 256, "board"),
    "klent-60": partial(_command, "klent", 60, "board"),
    "script-20": partial(_script, "ppo", 20, 512, "board"),
    "klent-20": partial(_command, "klent", 20, "board"),
    "small-script-120": partial(_script, "ppo", 120, 512, _SMALL),
    "small-klent-120": partial(_command, "klent", 120, _SMALL),
    "textbook-script-120": partial(_script, "ppo", 120, 64, _TEXTBOOK),
    "textbook-klent-120": partial(_command, "klent", 120, _TEXTBOOK),
}
