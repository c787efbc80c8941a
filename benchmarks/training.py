"""Where the time of `uttt train` goes."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from uttt_agents.training.ppo.run import PpoRun
from uttt_agents.training.ppo.settings import Settings


def environment_share(steps: int = 500_000) -> dict[str, float]:
    """The share spent stepping the games and fetching their masks, with the default settings."""
    inside = 0.0

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            nonlocal inside
            started = time.perf_counter()
            result = method(*args, **kwargs)
            inside += time.perf_counter() - started
            return result

        return call

    with tempfile.TemporaryDirectory() as folder:
        run = PpoRun.start(Path(folder), Settings(steps=steps))
        env = run.model.env.unwrapped
        env.step_wait, env.env_method = timed(env.step_wait), timed(env.env_method)
        started = time.perf_counter()
        run.learn()
        seconds = time.perf_counter() - started
    return {"steps/s": run.model.num_timesteps / seconds, "environment, %": 100 * inside / seconds}
