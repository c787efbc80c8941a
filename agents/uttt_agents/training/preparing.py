"""From a configuration to a run that is ready to begin."""

from collections.abc import Callable, Mapping
from typing import Any

from torch import nn

from uttt_agents.execution.distributed.group import Group
from uttt_agents.loading.state_dicts import part_of
from uttt_agents.loading.stored_weights import StoredWeights
from uttt_agents.storage.checkpoints import Checkpoint, teacher_caveats
from uttt_agents.storage.run_folder import RunFolder
from uttt_agents.training.config import Config
from uttt_agents.training.inputs.own_network import OwnNetwork
from uttt_agents.training.learner import PolicyLearner
from uttt_agents.training.loop import Run
from uttt_agents.training.preflight.dry_run import dry_run
from uttt_agents.training.preflight.memory import check_memory, needs_of_a_worker
from uttt_env.errors import extra
from uttt_env.players.agent import Agent, prepare
from uttt_env.players.torch_agent import TorchAgent, torch_threads


@torch_threads(1)
def prepare_run(
    folder: RunFolder,
    config: Config[Any],
    network: OwnNetwork | None,
    agents: Mapping[str, Agent],
    start: Checkpoint | StoredWeights | None,
    group: Group,
) -> Run:
    exporter = None
    if network:
        exporter = _exporter(network.network, config)
        with folder.scratch() as scratch:
            dry_run(config, network, agents, exporter, scratch)
    learner = new_learner(config, network, agents, group)
    checkpoint = start if isinstance(start, Checkpoint) else None
    if checkpoint:
        learner.restore(checkpoint)
    elif isinstance(start, StoredWeights):
        _take_weights(learner.parts, start)
    share_start(learner)
    if exporter is None and learner.exported is not None:
        exporter = _exporter(learner.exported, config)
    history, minutes = (checkpoint.history, checkpoint.minutes) if checkpoint else ([], 0.0)
    run = Run(folder, learner, config.steps, config.minutes, history, minutes, exporter)
    if checkpoint and checkpoint.is_finished:
        run.lacks_last_row = not history or history[-1]["steps"] < checkpoint.steps
    return run


def new_learner(
    config: Config[Any], network: OwnNetwork | None, agents: Mapping[str, Agent], group: Group
) -> PolicyLearner[Any]:
    check_memory(needs_of_a_worker(config, network), group.place.local_size)
    return PolicyLearner.of(config, network, agents, group)


def share_start(learner: PolicyLearner[Any]) -> None:
    """Once all workers are ready, each takes the first one's weights, optimiser and steps."""
    for opponent in learner.evaluation_opponents.values():
        prepare(opponent, learner.rules)  # so that the run's time includes no compiling
    group = learner.group
    group.wait_until_loaded()
    own = learner.trained.state_dict(), learner.optimizer.state_dict(), learner.steps
    weights, optimizer_state, steps = group.from_first(own)
    if group.rank:
        learner.trained.load_state_dict(weights)  # which refuses another shape
        learner.optimizer.load_state_dict(optimizer_state)
        learner.steps = steps
    learner.share_weights()


def _take_weights(parts: Mapping[str, nn.Module], stored: StoredWeights) -> None:
    """Fill a learner's "network", and its "critic" too if one was stored."""
    for name, module in parts.items():
        if name == "network" or part_of(stored.tensors, name):
            stored.fill(module, name)


def _exporter(network: nn.Module, config: Config[Any]) -> Callable[..., object]:
    """Imported late: PPO's own networks need no onnxruntime, which Python 3.10 lacks."""
    with extra("train"):
        from uttt_agents.exporting.onnx_export import Exporter
    agent = TorchAgent(network, config.policy)
    agent.caveats = teacher_caveats(config.teachers)
    return Exporter(agent, config.rules).write
