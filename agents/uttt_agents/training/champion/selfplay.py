"""`selfplay`: starting or resuming the training of a champion."""

import os
from collections.abc import Callable
from pathlib import Path

from uttt_agents.execution.workers import open_workers
from uttt_agents.storage.history import Row
from uttt_agents.storage.run_folder import RunFolder
from uttt_agents.storage.settings import check_unchanged, given
from uttt_agents.training.algorithms import LEARNERS_FILES
from uttt_agents.training.champion import MODEL
from uttt_agents.training.train import Training
from uttt_env.errors import FileError, OptionError
from uttt_env.rules import Rules, get_rules
from uttt_env.support import files


def selfplay(
    out: str | os.PathLike[str],
    *,
    rules: str | Rules | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    width: int | None = None,
    init: str | os.PathLike[str] | None = None,
    device: str = "cpu",
    threads: int | None = None,
    ray: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    on_row: Callable[[Row], None] = lambda _row: None,
    on_progress: Callable[[float], None] = lambda _share: None,
) -> Training:
    """Train the value network of a champion, by self-play with its own search.

    Args:
        out, rules, seed, device, resume, overwrite, on_row, on_progress: As for `train`.
        minutes: The length of the whole run; 15 by default.
        width: The hidden units, from 16 to 512; by default 256, or those of `init`.
        init: A run of `selfplay`, or its weights file, to start from.
        ray: The address of a Ray cluster to play on, in place of `threads` local threads.
    """
    from uttt_agents.training.champion.run import SelfPlayRun

    if init and resume:
        raise OptionError("--init starts a new run: drop either it or --resume")
    asked = given(rules=None if rules is None else get_rules(rules), seed=seed, width=width)
    folder = RunFolder(out, LEARNERS_FILES)
    with open_workers(ray, threads, background=True) as workers, folder.locked(create=False):
        if resume:
            run = SelfPlayRun.resume(folder.path, minutes, device)
            began = {"rules": run.rules, "seed": run.seed, "width": run.learner.width}
            check_unchanged(began, asked)
        else:
            asked |= given(minutes=minutes, init=init and _weights_in(init))
            run = SelfPlayRun.start(folder.path, device=device, overwrite=overwrite, **asked)
        run.learn(workers, on_row, folder, on_progress)
    return Training(str(folder.path), str(folder / MODEL), "selfplay", str(run.rules), run.history)


def _weights_in(init: str | os.PathLike[str]) -> Path:
    path = files.user_path(init)
    if not path.is_dir():
        return path
    if not (path / MODEL).is_file():
        raise FileError(f"{path}: it holds no {MODEL}, so it is no run of uttt selfplay")
    return path / MODEL
