"""`selfplay`: starting or resuming the training of a champion."""

from __future__ import annotations  # which keeps the signature in `help(selfplay)` short

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from uttt_agents.champion.network import NARROWEST, WIDEST, Network
from uttt_agents.champion.weights import load_checkpoint, load_network
from uttt_agents.execution.pools import open_pool
from uttt_agents.execution.signals import interrupting_before_death
from uttt_agents.storage.run_files import (
    CHAMPION_MODEL,
    CHECKPOINT,
    RUN_FILES,
    Row,
    checked_history,
)
from uttt_agents.storage.run_folder import RunFolder, check_unchanged
from uttt_agents.training.champion.starting import SelfPlayConfig, random_weights, widened
from uttt_agents.training.train import Training
from uttt_env.arrays import Array
from uttt_env.errors import FileError, OptionError, extra
from uttt_env.rules import Rules, get_rules
from uttt_env.support import checks, files
from uttt_env.support.checks import given

_DEFAULT_MINUTES, _DEFAULT_WIDTH = 15.0, 256


@interrupting_before_death()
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
    on_row: Callable[[Row], None] | None = None,
    on_progress: Callable[[float], None] | None = None,
) -> Training:
    """Train the value network of a champion, by self-play with its own search.

    Args:
        out, rules, seed, device, resume, overwrite, on_row, on_progress: As for `train`.
        minutes: The length of the whole run; 15 by default.
        width: The hidden units, from 16 to 512; by default 256, or those of `init`.
        init: A run of `selfplay`, or its weights file, to start from.
        ray: The address of a Ray cluster to play on, in place of `threads` local threads.
    """
    with extra("train"):
        from uttt_agents.execution.hardware import checked_device
        from uttt_agents.training.champion.fitting import Fitter
        from uttt_agents.training.champion.learner import ChampionLearner
        from uttt_agents.training.loop import Run

    rules = None if rules is None else get_rules(rules)
    folder = RunFolder(out, RUN_FILES)
    with open_pool(ray, threads, background=True) as pool, folder.locked():
        resume = resume and folder.can_resume()
        if resume:
            network, optimiser_state = load_checkpoint(folder / CHECKPOINT)
            with files.reading(folder / CHECKPOINT):
                config = _stored_config(network)
                history = checked_history(network.settings, "examples")
            if init and not config.parent:
                raise OptionError("the run began without --init: drop either it or --resume")
            began = {"rules": config.rules, "seed": config.seed, "width": network.width}
            check_unchanged(began, given(rules=rules, seed=seed, width=width))
            weights = network.weights
        else:
            config, weights = _new_run(rules or Rules(), 0 if seed is None else seed, width, init)
            folder.check_free(overwrite)
            optimiser_state, history = {}, []
        fitter = Fitter(weights, checked_device(device))
        fitter.restore_optimiser(optimiser_state)
        spent = history[-1]["minutes"] if history else 0.0
        limit = checks.number("minutes", config.minutes if minutes is None else minutes, 0.01, 1e6)
        if limit > spent:  # a length that the run has passed only renews the run's files
            config = replace(config, minutes=limit)
        learner = ChampionLearner(config, fitter, history, pool)
        try:
            Run(folder, learner, None, limit, history, spent).carry_out(
                is_new=not resume, overwrite=overwrite, on_row=on_row, on_progress=on_progress
            )
        finally:
            learner.stop()
    model = str(folder / CHAMPION_MODEL)
    return Training(str(folder.path), model, "selfplay", str(config.rules), history)


def _stored_config(network: Network) -> SelfPlayConfig:
    minutes = files.field(network.settings, "minutes", float)
    seed = checks.integer("seed", network.settings.get("seed"), 0)
    return SelfPlayConfig(network.rules, minutes, seed, network.settings.get("parent"))


def _new_run(
    rules: Rules, seed: int, width: int | None, init: str | os.PathLike[str] | None
) -> tuple[SelfPlayConfig, dict[str, Array]]:
    """A new run's configuration and first weights."""
    seed = checks.integer("seed", seed, 0)
    parent = load_network(_weights_in(init)) if init else None
    if width is None:
        width = parent.width if parent else _DEFAULT_WIDTH
    checks.integer("width", width, parent.width if parent else NARROWEST, WIDEST)
    weights = widened(parent.weights, width, seed) if parent else random_weights(width, seed)
    lineage = {"rules": str(parent.rules), **parent.settings} if parent else None
    return SelfPlayConfig(rules, _DEFAULT_MINUTES, seed, lineage), weights


def _weights_in(init: str | os.PathLike[str]) -> Path:
    path = files.user_path(init)
    if not path.is_dir():
        return path
    if not (path / CHAMPION_MODEL).is_file():
        raise FileError(f"{path}: it holds no {CHAMPION_MODEL}, so it is no run of uttt selfplay")
    return path / CHAMPION_MODEL
