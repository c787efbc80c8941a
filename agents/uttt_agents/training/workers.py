"""A run's workers: starting or joining them, and how the first and the others get ready."""

import contextlib
import hashlib
import json
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import nn

from uttt_agents.execution.distributed import place_under_torchrun
from uttt_agents.execution.distributed.group import Group
from uttt_agents.execution.distributed.launching import check_agreement, local_group, torchrun_group
from uttt_agents.execution.hardware import checked_device
from uttt_agents.loading.state_dicts import part_of
from uttt_agents.loading.stored_weights import StoredWeights
from uttt_agents.storage.checkpoints import Checkpoint, teacher_caveats
from uttt_agents.storage.run_files import versions
from uttt_agents.storage.run_folder import RunFolder
from uttt_agents.training.config import LIBRARIES, Config, stored_config
from uttt_agents.training.configuring import Request, own_network
from uttt_agents.training.inputs.opponents import load_agents
from uttt_agents.training.inputs.own_network import OwnNetwork
from uttt_agents.training.learner import PolicyLearner
from uttt_agents.training.loop import Run, follow_run
from uttt_agents.training.preflight.dry_run import dry_run, try_full_batches
from uttt_agents.training.preflight.memory import check_memory, needs_of_a_worker
from uttt_env.errors import UtttWarning, extra
from uttt_env.players.agent import Agent, prepare
from uttt_env.players.names import AgentName
from uttt_env.players.torch_agent import TorchAgent, torch_threads
from uttt_env.support import files
from uttt_env.support.threads import core_count, thread_limit


@contextlib.contextmanager
def open_group(request: Request, out: str | os.PathLike[str]) -> Iterator[Group]:
    """The processes of torchrun, or else this one and as many new ones as `request` asks for."""
    if place := place_under_torchrun():
        device = checked_device(request.device, place.local_rank)
        if request.threads not in (1, place.local_size, place.size) and not place.rank:
            advice = f"torchrun has started {place.size} workers, so --threads has no effect"
            warnings.warn(advice, UtttWarning, stacklevel=1)
        gpus = torch.cuda.device_count() if request.device in ("cuda", "auto") else 0
        has_own_gpu = place.local_size <= gpus
        hardware = {"device": torch.device(device).type, "a GPU for each worker": str(has_own_gpu)}
        with torchrun_group(place, has_own_gpu) as group:
            check_agreement(group, _facts(request) | hardware)
            yield group
        return
    if request.threads > 1:
        check_memory({}, request.threads)
    if request.threads > core_count():
        advice = f"there are more workers ({request.threads}) than cores ({core_count()}) here"
        warnings.warn(advice, UtttWarning, stacklevel=1)
    with local_group(request.threads, partial(follow, request=request, out=out)) as group:
        yield group


def follow(group: Group, request: Request, out: str | os.PathLike[str]) -> Any:
    """Train beside the first worker, and return what it sends at the end."""
    with warnings.catch_warnings(), torch_threads(1), thread_limit(1):
        warnings.simplefilter("ignore")  # the first worker shows them
        config = stored_config(json.loads(group.from_first()))
        device = checked_device(request.device, group.place.local_rank)
        config = replace(config, device=device, workers=group.size)
        network = own_network(request, config)
        if network:
            network.add_critic_if_wanted(config)
        agents = load_agents(config, request, RunFolder(out))
        learner = new_learner(config, network, agents, group)
        share_start(learner)
        follow_run(learner)
    return group.from_first()


def _facts(request: Request) -> dict[str, str]:
    """What the nodes must have in common."""
    facts = versions(*LIBRARIES)
    settings = request.fixed_settings() | dict(request.hyperparameters)
    settings |= {"steps": request.steps, "minutes": request.minutes}
    if request.policy is not None and (path := AgentName.of(request.policy).path):
        with files.reading(path):
            settings[f"the content of {path}"] = hashlib.sha256(path.read_bytes()).hexdigest()[:12]
    return facts | {name: str(value) for name, value in settings.items()}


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
    if config.device != "cpu":
        try_full_batches(config, network, agents)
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
    """Imports late, since PPO's own networks need no onnxruntime, which Python 3.10 lacks."""
    with extra("train"):
        from uttt_agents.exporting.onnx_export import Exporter
    agent = TorchAgent(network, config.policy)
    agent.caveats = teacher_caveats(config.teachers)
    return Exporter(agent, config.rules).write
