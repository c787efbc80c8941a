"""Trying a user's network, and a GPU, on all that a run will ask of them, before it begins."""

import contextlib
import gc
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from uttt_agents.execution.distributed.group import Group
from uttt_agents.storage.run_files import EXPORTED
from uttt_agents.training.config import Config
from uttt_agents.training.inputs.own_network import OwnNetwork
from uttt_agents.training.learner import PolicyLearner
from uttt_env.errors import AgentError, UtttError, first_line
from uttt_env.players.agent import Agent
from uttt_env.players.baselines import RandomAgent
from uttt_env.players.torch_agent import sample_input

# Upper limits of the hyperparameters, under which one training step is quick and stable.
_LIMITS = {"n_steps": 4, "n_epochs": 1, "plies": 4, "simulations": 2, "learning_rate": 1e-3}
_SMALL_BATCHES = {"n_envs": 4, "games": 4, "batch_size": 8}


def dry_run(
    config: Config[Any],
    network: OwnNetwork,
    agents: Mapping[str, Agent],
    export: Callable[[Path], object],
    scratch: Path,
) -> None:
    """One small training step, a checkpoint and an export. The network is left as it was.

    A seeded result does not change, because every learner sets its seed when it is made.
    """
    with _left_as_it_was(network.to(config.device)):
        with _refusing(f"the policy {config.policy} cannot be trained"):
            _check_gradient(network)
            learner = _one_round(config, _LIMITS | _SMALL_BATCHES, network, agents)
            if not learner.is_finite():
                raise FloatingPointError
        with _refusing(f"the policy {config.policy} cannot be saved"):
            learner.save(scratch, history=[], minutes=0.0, is_best=False)
        export(scratch / EXPORTED)


def try_full_batches(
    config: Config[Any], network: OwnNetwork | None, agents: Mapping[str, Agent]
) -> None:
    """Runs out of a GPU's memory now, if the run would."""
    with _left_as_it_was(network) if network else contextlib.nullcontext():
        _one_round(config, _LIMITS, network, agents)
    gc.collect()  # frees the trial's graphs, whose end would spoil a capture of the run's


def _one_round(
    config: Config[Any],
    limits: Mapping[str, float],
    network: OwnNetwork | None,
    agents: Mapping[str, Agent],
) -> PolicyLearner[Any]:
    values = vars(config.hyperparameters)
    small = {name: min(values[name], limit) for name, limit in limits.items() if name in values}
    trial = replace(config, hyperparameters=replace(config.hyperparameters, **small))
    stand_ins = {name: agents[name] if name == config.teacher else RandomAgent() for name in agents}
    learner = PolicyLearner.of(trial, network, stand_ins, Group())
    with torch.compiler.set_stance("force_eager"):
        learner.learn(lambda: None if learner.steps else 0.0)
    return learner


def _check_gradient(network: OwnNetwork) -> None:
    """Apart from training, because a critic gives the loss a gradient even if this has none."""
    with torch.enable_grad():
        logits = network.train()(sample_input(network, 4))[0]
    if not logits.requires_grad:
        causes = "frozen weights, no_grad, detach or NumPy"
        raise AgentError(f"no gradient reaches its logits; look for {causes}")


@contextlib.contextmanager
def _refusing(verdict: str) -> Iterator[None]:
    try:
        yield
    except FloatingPointError as error:
        raise AgentError(f"{verdict}: its first loss or gradient is not finite") from error
    except Exception as error:  # the user's code may raise anything
        kind = "" if isinstance(error, UtttError) else f"{type(error).__name__}: "
        raise AgentError(f"{verdict}: {kind}{first_line(error)}") from error


@contextlib.contextmanager
def _left_as_it_was(module: nn.Module) -> Iterator[None]:
    """Restores the weights, gradients, buffers and plain attributes, such as the training mode."""
    attributes = [(part, dict(vars(part))) for part in module.modules()]
    values = {name: (each.data.clone(), each.grad) for name, each in _tensors(module)}
    module.zero_grad()
    try:
        yield
    finally:
        for name, tensor in _tensors(module):
            if name in values:
                tensor.data, tensor.grad = values[name]
        for part, before in attributes:
            vars(part).update(before)


def _tensors(module: nn.Module) -> Iterator[tuple[str, torch.Tensor]]:
    return itertools.chain(module.named_parameters(), module.named_buffers())
