"""`train`: starting or resuming a run of either algorithm."""

import importlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uttt_agents import curves, runs
from uttt_agents.reports import Block, Report, Table
from uttt_agents.runs import Row, RunFolder
from uttt_agents.training.hyperparameters import (
    Hyperparameters,
    KlentHyperparameters,
    as_mapping,
)
from uttt_agents.training.resuming import stored_run
from uttt_agents.training.settings import SELF, Settings
from uttt_env.errors import FileError, OptionError
from uttt_env.options import Opponents, listed_opponents
from uttt_env.players.agent import Agent
from uttt_env.players.names import AgentName, told_apart
from uttt_env.players.opponents import AgentLike, TorchModule, make_agent
from uttt_env.rules import Rules, get_rules
from uttt_env.support import checks

if TYPE_CHECKING:
    from uttt_agents.training.run import Run

_SHOWN_ROWS = 10

Policy = str | TorchModule | Callable[[], TorchModule]


@dataclass(frozen=True)
class Training(Report):
    """A finished run. It is a path as well, so it can be passed wherever an agent is wanted."""

    folder: str
    model: str
    algorithm: str
    rules: str
    history: list[Row]

    def __fspath__(self) -> str:
        return self.folder

    def _blocks(self) -> list[Block]:
        title = f"Saved {self.model}: {self.algorithm}, {self.rules} rules"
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
    device: str = "cpu",
    threads: int = 1,
    resume: bool = False,
    overwrite: bool = False,
    on_row: Callable[[Row], None] = lambda _row: None,
    on_progress: Callable[[float], None] = lambda _share: None,
    hyperparameters: Hyperparameters | Mapping[str, Any] | None = None,
    **single_hyperparameters: float,
) -> Training:
    """Train a policy into the folder `out`. What is left out has its default, or the run's own.

    Args:
        algorithm: "ppo", the default, against opponents; or "klent", by self-play.
        steps: With `minutes`, the length of the whole run, also when it is resumed.
        opponent: For PPO: an agent, "self", or a list of them.
        policy: "cnn", "mlp" for PPO, "FILE.py:NAME", or a torch module, which is trained in place.
        hyperparameters: A `PpoHyperparameters`, a `KlentHyperparameters`, or a dict of some of
            their fields. Single ones can be keywords too, as in `learning_rate=1e-3`.
    """
    hyperparameters = as_mapping(hyperparameters) | single_hyperparameters
    checks.integer("threads", threads, 1, 1024)
    listed = [] if opponent is None else listed_opponents(opponent)
    names = tuple(told_apart(listed, [str(AgentName.of(each)) for each in listed]))
    opponents = dict(zip(names, listed, strict=True))
    asked = runs.given(
        algorithm=algorithm,
        opponents=names or None,
        rules=None if rules is None else get_rules(rules),
        opening=opening,
        seed=seed,
        policy=None if policy is None else str(AgentName.of(policy)),
    )
    folder = RunFolder(os.fspath(out), runs.LEARNERS_FILES)
    with folder.locked(create=False):
        if resume:
            settings, about, checkpoint = stored_run(folder, asked, hyperparameters)
            if steps is not None or minutes is not None:
                settings = replace(settings, steps=steps, minutes=minutes).checked()
        else:
            settings = Settings(
                steps=steps, minutes=minutes, hyperparameters=hyperparameters, **asked
            )
            settings, about, checkpoint = settings.checked(), {}, None
            _check_network_settings(settings)
            folder.check_free(overwrite)
        agents = _load_opponents(settings, opponents, folder)
        settings, to_keep = (settings, {}) if resume else _keep_opponents(settings, folder)
        run = _make_run(folder, settings, agents, policy, device, checkpoint)
        run.history, run.minutes = about.get("history", []), about.get("minutes", 0.0)
        first_files = None if resume else lambda path: run.write_first_files(path, to_keep)
        with folder.running(first_files, overwrite):
            run.write_settings(folder.path)
            model = run.learn(threads, on_row, on_progress)
    return Training(
        os.fspath(out), str(model), settings.algorithm, str(settings.rules), run.history
    )


def _check_network_settings(settings: Settings) -> None:
    for name in {"channels", "blocks"} & settings.hyperparameters.keys():
        if settings.has_own_network and settings.hyperparameters[name] != getattr(
            KlentHyperparameters, name
        ):
            raise OptionError(f"{name} shapes the built-in network, so it does not apply to yours")


def _load_opponents(
    settings: Settings, given: Mapping[str, AgentLike], folder: RunFolder
) -> dict[str, Agent]:
    """Each is loaded once, here, so that none can turn into a file that the run has written."""
    agents = {}
    for name in settings.yardsticks:
        source = given.get(name, name)
        if name in settings.kept:
            copy = AgentName.parse(settings.kept[name])
            if copy.path is None or copy.runs_code:
                raise FileError(f"{folder.path}: the copy of the opponent {name} is no model")
            source = str(copy.at(folder / runs.KEPT_OPPONENTS / copy.path.name))
        agents[name] = make_agent(source)
    return agents


def _keep_opponents(settings: Settings, folder: RunFolder) -> tuple[Settings, dict[Path, str]]:
    """Plan a copy of each opponent's file that the new run replaces, for `--resume` to load."""
    kept, to_keep = {}, dict[Path, str]()
    for number, name in enumerate(settings.opponents):
        found = AgentName.parse(name)
        if name != SELF and found.path and folder.owns(found.path):
            copy = to_keep.setdefault(
                found.path, f"{runs.KEPT_OPPONENTS}/{number}{found.path.suffix}"
            )
            kept[name] = str(found.at(Path(copy)))
    return replace(settings, kept=kept), to_keep


def _make_run(
    folder: RunFolder,
    settings: Settings,
    agents: dict[str, Agent],
    policy: Policy | None,
    device: str,
    checkpoint: Path | None,
) -> "Run":
    with checks.extra("train"):
        from uttt_agents.training.hardware import checked_device
        from uttt_agents.training.own_network import load_network
        from uttt_agents.training.run import Run

        if settings.algorithm == "klent":
            from uttt_agents.training.klent.learner import KlentLearner
        else:
            from uttt_agents.training.ppo.learner import PpoLearner
        if settings.algorithm == "klent" or settings.has_own_network:  # these end with an export
            importlib.import_module("onnxscript")
            importlib.import_module("uttt_agents.adapters.onnx_file")
    device = checked_device(device)
    network = load_network(policy, settings) if settings.has_own_network else None
    if settings.algorithm == "klent":
        return Run(folder, settings, KlentLearner(settings, network, device, checkpoint), agents)
    return Run(folder, settings, PpoLearner(settings, network, device, checkpoint, agents), agents)
