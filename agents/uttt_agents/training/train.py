"""`train`: starting or resuming a run of any algorithm."""

from __future__ import annotations  # which keeps the signature in `help(train)` short

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from uttt_agents.execution.signals import interrupting_before_death
from uttt_agents.reporting.reports import Block, Report, Table
from uttt_agents.storage.checkpoints import Checkpoint, checkpoint_in
from uttt_agents.storage.run_files import RUN_FILES, SETTINGS, Row, headline, versions
from uttt_agents.storage.run_folder import RunFolder
from uttt_agents.training.config import LIBRARIES, Config
from uttt_agents.training.configuring import Policy, Request, resolve
from uttt_agents.training.defaults import Defaults
from uttt_agents.training.hyperparameters import Hyperparameters
from uttt_agents.training.inputs.opponents import load_agents, make_copies, plan_copies
from uttt_env.errors import extra
from uttt_env.options import Opponents
from uttt_env.players.make_agent import AgentLike
from uttt_env.rules import Rules
from uttt_env.support import checks, files
from uttt_env.support.threads import thread_limit

_SHOWN_ROWS = 10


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
        rows = [headline(row) for row in self.history[-_SHOWN_ROWS:]]
        if not rows:
            return [title]
        cells = [[row.get(column, "") for column in rows[-1]] for row in rows]
        return [title, Table(list(rows[-1]), cells, names=0)]


@interrupting_before_death()
def train(
    out: str | os.PathLike[str],
    algorithm: str | None = None,
    *,
    steps: int | None = None,
    minutes: float | None = None,
    opponent: Opponents | None = None,
    evaluate_against: Opponents | None = None,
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
    on_defaults: Callable[[Defaults], None] | None = None,
    on_row: Callable[[Row], None] | None = None,
    on_progress: Callable[[float], None] | None = None,
    hyperparameters: Hyperparameters | Mapping[str, Any] | None = None,
    **single_hyperparameters: float,
) -> Training:
    """Train a policy. An argument that you leave out has its default, or the resumed run's value.

    Args:
        out: The run's folder. If it holds a run, `resume` goes on with that and `overwrite`
            replaces it. If it holds none, `resume` starts one.
        algorithm: "ppo", the default, "klent", "alphazero", or "imitation" of a teacher.
        steps, minutes: The length of the whole run, also when it is resumed.
        opponent: For PPO: "self", the default, an agent, or a list of them.
        evaluate_against: More opponents for the periodic evaluation: an agent, or a list.
        rules, opening, seed: The variant, the most random moves before a game, and the seed.
        policy: "board", the default; for PPO also "cnn" or "mlp"; "FILE.py:NAME"; or a torch
            module, which is trained in place. A module takes planes (n, 6, 9, 9), and gives logits
            (n, 81) and perhaps values.
        teacher: For imitation: any agent.
        init: Weights to start from: a run, one of its models or snapshots, or a `.pt` file.
        device, threads: Where it learns, and on how many workers. The first is this process, and
            each of the others a new one. Under torchrun, the workers are its processes.
        on_defaults: Is called with the defaults that were fitted to a new run's network and length.
        on_row: Is called with each periodic evaluation: a row of the history, with the losses.
        on_progress: Is called with the fraction done.
        hyperparameters: The algorithm's dataclass, such as `KlentHyperparameters`, or a dict.
            Single ones can be keywords too, as in `learning_rate=1e-3`. The rest are fitted.

    >>> from uttt_agents import evaluate, train
    >>> run = train("first", steps=1024, n_envs=64)
    >>> evaluate(run, opponent="cpu", games=10).games
    10
    """
    if isinstance(hyperparameters, Hyperparameters):
        hyperparameters = asdict(hyperparameters)
    request = Request(
        algorithm=algorithm,
        steps=steps,
        minutes=minutes,
        opponent=opponent,
        evaluate_against=evaluate_against,
        rules=rules,
        opening=opening,
        seed=seed,
        policy=policy,
        teacher=teacher,
        init=init,
        device=device,
        threads=checks.integer("threads", threads, 1, 1024),
        hyperparameters={**(hyperparameters or {}), **single_hyperparameters},
    )
    with extra("train"):
        from uttt_agents.execution.hardware import explaining_lack_of_memory
        from uttt_agents.training import workers
    folder = RunFolder(out, RUN_FILES)
    with workers.open_group(request, out) as group:
        if group.rank:  # a worker that torchrun has started
            return Training(**workers.follow(group, request, out))
        with folder.locked(), thread_limit(1), explaining_lack_of_memory():
            resume = resume and folder.can_resume()
            if not resume:
                folder.check_free(overwrite)
            checkpoint = Checkpoint.read(checkpoint_in(folder.path)) if resume else None
            config, network, first_weights, fitted = resolve(request, checkpoint)
            agents = load_agents(config, request, folder)
            group.from_first(json.dumps(config.document()["settings"]))  # others have no folder
            config, copies = (config, {}) if resume else plan_copies(config, folder)
            run = workers.prepare_run(
                folder, config, network, agents, checkpoint or first_weights, group
            )
            if request.has_length:  # a resumed run may be asked to stop before its stored length
                run.last_step, run.last_minute = steps, minutes
            if fitted and on_defaults:
                on_defaults(fitted)
            run.carry_out(
                is_new=not resume,
                overwrite=overwrite,
                on_row=on_row,
                on_progress=on_progress,
                write_description=partial(_write_description, config, copies),
            )
        model, rules = str(folder / run.learner.model_file), str(config.rules)
        about = config.algorithm, rules, run.history, config.teachers
        result = Training(str(folder.path), model, *about)
        group.from_first(asdict(result))
    return result


def _write_description(config: Config[Any], copies: Mapping[Path, str], folder: Path) -> None:
    make_copies(copies, folder)
    used = {config.algorithm: asdict(config.hyperparameters), "versions": versions(*LIBRARIES)}
    files.write_json(folder / SETTINGS, config.document() | used)
