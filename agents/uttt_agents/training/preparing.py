"""From checked settings to a run that is ready to begin. This is where torch is first needed."""

import pkgutil
from collections.abc import Mapping
from typing import TYPE_CHECKING

from torch import nn

from uttt_agents.checkpoints import Checkpoint
from uttt_agents.runs import RunFolder
from uttt_agents.training.hardware import checked_device, torch_threads
from uttt_agents.training.learner import PolicyLearner, Start
from uttt_agents.training.own_network import load_network
from uttt_agents.training.registry import PICTURE
from uttt_agents.training.rehearsal import rehearse
from uttt_agents.training.run import Plan, Run
from uttt_agents.training.settings import Settings
from uttt_env.players.agent import Agent
from uttt_env.players.torch_agent import TorchAgent
from uttt_env.support import checks

if TYPE_CHECKING:
    from uttt_agents.adapters.exporter import Exporter


def prepare_run(
    folder: RunFolder,
    settings: Settings,
    policy: object,
    device: str,
    opponents: Mapping[str, Agent],
    checkpoint: Checkpoint | None,
) -> Run:
    with checks.extra("train"):
        kind: type[PolicyLearner] = pkgutil.resolve_name(settings.method.learner)
    start, exporter = Start(settings, None, checked_device(device), opponents, checkpoint), None
    if settings.has_own_network:
        own = load_network(policy, settings)
        start, exporter = start._replace(network=own), _exporter(own.network, settings)
        with torch_threads(1):
            rehearse(kind, start, exporter)
    learner = kind(start)
    if exporter is None and learner.exported is not None:
        exporter = _exporter(learner.exported, settings)
    plan = Plan(
        rules=settings.rules,
        steps=settings.steps,
        minutes=settings.minutes,
        yardsticks=opponents,
        games=settings.method.evaluation_games,
        picture=PICTURE,
        title=settings.algorithm,
        axis="steps",
    )
    history, minutes = (checkpoint.history, checkpoint.minutes) if checkpoint else ([], 0.0)
    return Run(folder, plan, learner, history, minutes, exporter)


def _exporter(network: nn.Module, settings: Settings) -> "Exporter":
    """Imported late: PPO's own networks need no onnxruntime, which Python 3.10 lacks."""
    with checks.extra("train"):
        from uttt_agents.adapters.exporter import Exporter
    agent = TorchAgent(network, settings.policy)
    return Exporter(agent, settings.rules, never_branches=not settings.has_own_network)
