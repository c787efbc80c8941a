"""What it costs to bring a policy: as ONNX, in a process of its own, and to the exam."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.timing import compare
from uttt_agents import exam, export, make_agent, train
from uttt_env import Agent, Batch, Games


def exported() -> dict[str, float]:
    """The default policy as ONNX beside its `.zip`, each with its library's default threads."""
    with tempfile.TemporaryDirectory() as folder:
        run = train(Path(folder, "run"), steps=1)
        agents = {
            "zip": make_agent(run),
            "onnx": make_agent(export(run, f"{folder}/net.onnx").file),
        }
    results = {}
    for size in 1, 512:
        batch = Batch.of(Games(size, random_opening=20, seed=0))
        rates = {f"{name}, {size} at once": partial(_rate, a, batch) for name, a in agents.items()}
        results |= compare("positions/s", rates)
    started = time.perf_counter()
    exam(agents["onnx"], "super")  # training has not read this one yet
    return results | {"the exam, with reading it, s": time.perf_counter() - started}


def isolated() -> dict[str, float]:
    """Whole commands: 1,000 games of a one-line function, here and in a process of its own."""
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bot.py").write_text("play = lambda observation, mask: mask.argmax()")
        for name in ["bot.py:play", "isolated:bot.py:play"] * 2:  # the first round warms the caches
            command, started = (
                [sys.executable, "-m", "uttt_agents", "eval", name],
                time.perf_counter(),
            )
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            results[f"uttt eval {name}, s"] = time.perf_counter() - started
    return results


def _rate(agent: Agent, batch: Batch, seconds: float = 0.3) -> float:
    started, calls = time.perf_counter(), 0
    while time.perf_counter() - started < seconds:
        agent.act(batch)
        calls += 1
    return calls * len(batch) / (time.perf_counter() - started)
