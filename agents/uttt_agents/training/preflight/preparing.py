"""From checked settings to a run that is ready to begin. This is where torch is first needed."""

import pkgutil
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from torch import nn

from uttt_agents.execution.hardware import checked_device
from uttt_agents.storage.checkpoints import EXPORTED, Checkpoint
from uttt_agents.storage.run_folder import RunFolder
from uttt_agents.training.algorithm import Circumstances
from uttt_agents.training.algorithms import PICTURE
from uttt_agents.training.config import Settings
from uttt_agents.training.learner import PolicyLearner, Start
from uttt_agents.training.loop import Plan, Run
from uttt_agents.training.network_settings import SLOW, cpu_minutes
from uttt_agents.training.preflight.dry_run import dry_run
from uttt_agents.training.preflight.own_network import OwnNetwork, load_own_network
from uttt_agents.training.preflight.trained_weights import seems_trained
from uttt_agents.training.weights import take_weights
from uttt_env.players.agent import Agent, prepare
from uttt_env.players.names import AgentName
from uttt_env.players.torch_agent import TorchAgent
from uttt_env.players.torch_modules import torch_threads
from uttt_env.support.extras import extra

if TYPE_CHECKING:
    from uttt_agents.adapters.exporter import Exporter


@torch_threads(1)
def prepare_run(
    folder: RunFolder,
    settings: Settings,
    *,
    policy: object,
    device: str,
    threads: int,
    opponents: Mapping[str, Agent],
    teacher: Agent | None,
    checkpoint: Checkpoint | None,
    init: Checkpoint | None,
    given: Collection[str],
) -> tuple[Run, Settings, dict[str, float]]:
    """The run, its final settings, and its fitted defaults, which leave out what was `given`."""
    with extra("train"):
        kind: type[PolicyLearner] = pkgutil.resolve_name(settings.method.learner)
    device = checked_device(device)
    own = load_own_network(policy, settings) if settings.has_own_network else None
    flops = own.flops() if own else None
    fitted = {} if checkpoint else _fitted_defaults(settings, own, flops, threads, given)
    settings = settings.with_defaults(fitted)
    start, exporter = Start(settings, own, device, opponents, teacher, checkpoint), None
    if own:
        if own.needs_critic or settings.hyperparameters.get("critic"):
            own.add_critic()
        exporter = _exporter(own.network, settings)
        with folder.scratch() as scratch:
            dry_run(kind, start, exporter, scratch)
    learner = kind(start)
    if init:
        take_weights(learner.parts, init)
    for opponent in opponents.values():
        prepare(opponent, settings.rules)  # so that the run's time includes no compiling
    if exporter is None and learner.exported is not None:
        exporter = _exporter(learner.exported, settings)
    plan = Plan(
        rules=settings.rules,
        steps=settings.steps,
        minutes=settings.minutes,
        evaluation_opponents=opponents,
        games=settings.method.evaluation_games // (4 if flops and flops > SLOW else 1),
        model=EXPORTED if exporter else settings.method.checkpoints[0],
        picture=PICTURE,
        title=settings.algorithm,
        axis="steps",
    )
    history, minutes = (checkpoint.history, checkpoint.minutes) if checkpoint else ([], 0.0)
    return Run(folder, plan, learner, history, minutes, exporter), settings, fitted


def _fitted_defaults(
    settings: Settings,
    own: OwnNetwork | None,
    flops: int | None,
    threads: int,
    given: Collection[str],
) -> dict[str, float]:
    has_stored_weights = bool(settings.init or AgentName.parse(settings.policy).weights)
    circumstances = Circumstances(
        flops=flops,
        needs_critic=own is not None and own.needs_critic,
        is_trained=has_stored_weights or (own is not None and seems_trained(own.network)),
        teacher=settings.teacher,
        cpu_minutes=cpu_minutes(settings.steps, settings.minutes, threads),
        given={name: value for name, value in settings.hyperparameters.items() if name in given},
    )
    fitted = settings.method.fitted_defaults(circumstances)
    return {name: value for name, value in fitted.items() if name not in given}


def _exporter(network: nn.Module, settings: Settings) -> "Exporter":
    """Imported late: PPO's own networks need no onnxruntime, which Python 3.10 lacks."""
    with extra("train"):
        from uttt_agents.adapters.exporter import Exporter
    agent = TorchAgent(network, settings.policy)
    agent.caveats = [f"had a teacher, {name}" for name in settings.teachers]
    return Exporter(agent, settings.rules, never_branches=not settings.has_own_network)
