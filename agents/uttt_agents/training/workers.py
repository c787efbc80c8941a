"""The workers of `train`: starting or joining them, and what all but the first one do."""

import contextlib
import hashlib
import json
import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from uttt_agents.execution.distributed import place_under_torchrun
from uttt_agents.execution.distributed.group import Group
from uttt_agents.execution.distributed.local import local_group
from uttt_agents.execution.distributed.torchrun import check_agreement, torchrun_group
from uttt_agents.execution.hardware import checked_device
from uttt_agents.storage.run_files import versions
from uttt_agents.storage.run_folder import RunFolder
from uttt_agents.training.config import LIBRARIES, stored_config
from uttt_agents.training.configuring import Request, own_network
from uttt_agents.training.inputs.opponents import load_agents
from uttt_agents.training.loop import follow_run
from uttt_agents.training.preflight.memory import check_memory
from uttt_agents.training.preparing import new_learner, share_start
from uttt_env.errors import UtttWarning
from uttt_env.players.names import AgentName
from uttt_env.players.torch_agent import torch_threads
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
