"""`train`: starting or resuming a run of any algorithm."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from uttt_agents.reporting import curves
from uttt_agents.reporting.reports import Block, Report, Table
from uttt_agents.storage.history import Row
from uttt_agents.storage.run_folder import RunFolder
from uttt_agents.storage.settings import SETTINGS, given, versions
from uttt_agents.training.algorithms import LEARNERS_FILES
from uttt_agents.training.config import Settings
from uttt_agents.training.configuring import starting_from, stored_run
from uttt_agents.training.hyperparameter_fields import Hyperparameters, as_mapping
from uttt_agents.training.preflight.opponents import (
    load_opponents,
    load_teacher,
    make_copies,
    plan_copies,
)
from uttt_env.options import Opponents, listed_opponents
from uttt_env.players.make_agent import AgentLike, TorchModule
from uttt_env.players.names import AgentName, told_apart
from uttt_env.rules import Rules, get_rules
from uttt_env.support import checks, files
from uttt_env.support.extras import extra
from uttt_env.support.threads import thread_limit

_SHOWN_ROWS = 10

Policy = str | TorchModule | Callable[[], TorchModule]


@dataclass(frozen=True)
class Training(Report):
    """A finished run. It is a path as well, so it can be passed wherever an agent is wanted.

    Attributes:
        folder, model: The run's folder, and the file in it that plays.
        algorithm, rules: Their names.
        history: A row for each periodic evaluation, as in `progress.csv`.
        teachers: The agents that its weights have learned from.
    """

    folder: str
    model: str
    algorithm: str
    rules: str
    history: list[Row]
    teachers: tuple[str, ...] = ()

    def __fspath__(self) -> str:
        return self.folder

    def _blocks(self) -> list[Block]:
        title = f"Saved {self.model}: {self.algorithm}, {self.rules} rules"
        title += "".join(f", taught by {name}" for name in self.teachers)
        rows = [curves.headline(row) for row in self.history[-_SHOWN_ROWS:]]
        if not rows:
            return [title]
        cells = [[row.get(column, "") for column in rows[-1]] for row in rows]
        return [title, Table(list(rows[-1]), cells, names=0)]


def train(
    out: str | os.PathLike[str],
    algorithm: str | None = None,
    *,
    steps: int | None = None,
    minutes: float | None = None,
    opponent: Opponents | None = None,
    rules: str | Rules | None = None,
    opening: int | None = None,
    seed: int | None = None,
    policy: Policy | None = None,
    teacher: AgentLike | None = None,
    init: str | os.PathLike[str] | None = None,
    device: str = "cpu",
    threads: int = 1,
    resume: bool = False,
    overwrite: bool = False,
    on_defaults: Callable[[dict[str, float]], None] = lambda _defaults: None,
    on_row: Callable[[Row], None] = lambda _row: None,
    on_progress: Callable[[float], None] = lambda _share: None,
    hyperparameters: Hyperparameters | Mapping[str, Any] | None = None,
    **single_hyperparameters: float,
) -> Training:
    """Train a policy. What is left out has its default, or with `resume` the run's own value.

    Args:
        out: The run's folder. If it holds a run, `resume` goes on with that and `overwrite`
            replaces it.
        algorithm: "ppo", the default, against opponents; "klent" or "alphazero", by self-play;
            or "imitation", from a teacher.
        steps, minutes: The length of the whole run, also when it is resumed.
        opponent: For PPO: an agent, "self", or a list of them.
        rules, opening, seed: The variant, the most random moves before a game, and the seed.
        policy: "cnn", "mlp" for PPO, "FILE.py:NAME", or a torch module, which is trained in place.
            A module takes planes (n, 6, 9, 9), and gives logits (n, 81) and perhaps values.
        teacher: For imitation: any agent.
        init: A run whose weights this one starts from.
        device, threads: Where it learns, and on how many threads.
        on_defaults: Is told the defaults that were fitted to a new run's network and length.
        on_row, on_progress: Are told each periodic evaluation, and the share that is done.
        hyperparameters: The algorithm's dataclass, such as `KlentHyperparameters`, or a dict of
            some of its fields. Single ones can be keywords too, as in `learning_rate=1e-3`.

    >>> from uttt_agents import evaluate, train
    >>> run = train("first", steps=1024, n_envs=64)
    >>> run.model
    'first/model.zip'
    >>> evaluate(run, opponent="cpu", games=10).games
    10
    """
    hyperparameters = as_mapping(hyperparameters) | single_hyperparameters
    checks.integer("threads", threads, 1, 1024)
    listed = [] if opponent is None else listed_opponents(opponent)
    names = tuple(told_apart(listed, [str(AgentName.of(each)) for each in listed]))
    given_agents = dict(zip(names, listed, strict=True))
    if teacher is not None:
        given_agents[str(AgentName.of(teacher))] = teacher
    asked = given(
        algorithm=algorithm,
        opponents=names or None,
        rules=None if rules is None else get_rules(rules),
        opening=opening,
        seed=seed,
        policy=None if policy is None else str(AgentName.of(policy)),
        teacher=None if teacher is None else str(AgentName.of(teacher)),
        init=None if init is None else os.fspath(init),
    )
    folder = RunFolder(out, LEARNERS_FILES)
    with folder.locked(create=not resume), thread_limit(threads):
        checkpoint = source = limits = None
        if resume:
            settings, checkpoint = stored_run(folder, asked, hyperparameters)
            if steps is not None or minutes is not None:
                limits = replace(settings, steps=steps, minutes=minutes).checked()
                # `--steps 1`, or any limit that the run has passed, only renews the run's files.
                if not (steps == 1 or checkpoint.has_reached(steps, minutes)):
                    settings = limits
        else:
            asked |= {"steps": steps, "minutes": minutes, "hyperparameters": hyperparameters}
            settings = Settings(**asked)
            if settings.init is not None:
                settings, source = starting_from(settings.init, asked)
            hyperparameters = settings.hyperparameters  # with the shape that `init` brings
            settings = settings.checked()
            folder.check_free(overwrite)
        opponents = load_opponents(settings, given_agents, folder)
        loaded_teacher = load_teacher(settings, given_agents, folder)
        settings, copies = (settings, {}) if resume else plan_copies(settings, folder)
        with extra("train"):
            from uttt_agents.training.preflight.preparing import prepare_run
        run, settings, fitted = prepare_run(
            folder,
            settings,
            policy=policy,
            device=device,
            threads=threads,
            opponents=opponents,
            teacher=loaded_teacher,
            checkpoint=checkpoint,
            init=source,
            given={*asked, *hyperparameters},
        )
        if limits:
            run.plan = replace(run.plan, steps=limits.steps, minutes=limits.minutes)
        if fitted:
            on_defaults(fitted)
        run.carry_out(
            is_new=not resume,
            overwrite=overwrite,
            threads=threads,
            on_row=on_row,
            on_progress=on_progress,
            write_description=partial(_write_description, settings, copies),
        )
    model, rules = str(folder / run.plan.model), str(settings.rules)
    return Training(
        str(folder.path), model, settings.algorithm, rules, run.history, settings.teachers
    )


def _write_description(settings: Settings, copies: Mapping[Path, str], folder: Path) -> None:
    make_copies(copies, folder)
    installed = versions("gymnasium", "torch", "stable-baselines3", "sb3-contrib")
    used = {settings.algorithm: settings.hyperparameters, "versions": installed}
    files.write_json(folder / SETTINGS, settings.document() | used)
