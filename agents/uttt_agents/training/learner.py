"""What the run loop needs of a learner."""

import functools
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Generic

import numpy as np
import torch
from torch import nn

from uttt_agents.execution.distributed.group import Group
from uttt_agents.storage.checkpoints import Checkpoint
from uttt_agents.storage.run_files import EXPORTED, LEARNING_CURVE, Row
from uttt_agents.training.config import Config, H_co
from uttt_agents.training.inputs.own_network import OwnNetwork
from uttt_env.errors import extra
from uttt_env.players.agent import Agent
from uttt_env.rules import Rules

# Gives the run's progress from 0 to 1, or None when it is time to pause.
Schedule = Callable[[], float | None]


class Learner(ABC):
    """Learns in the pauses between a run's evaluations, and says how it is measured and drawn."""

    steps: int  # the moves that it has learned from
    rules: Rules
    evaluation_opponents: Mapping[str, Agent]
    evaluation_games: int  # against each
    model_file: str  # the file that plays
    title: str  # of the learning curves
    picture, axis = LEARNING_CURVE, "steps"
    rations_pauses = (
        False  # whether evaluations are skipped to keep them within a tenth of the time
    )
    group = Group()  # the workers that learn together, each with a learner of its own

    @abstractmethod
    def learn(self, schedule: Schedule) -> None:
        """Learn until `schedule` says to pause, or pause sooner to be evaluated and saved."""

    @abstractmethod
    def agent(self) -> Agent:
        """The player as it is now."""

    @abstractmethod
    def save(self, folder: Path, history: list[Row], minutes: float, is_best: bool) -> None:
        """Write a checkpoint in one atomic write, and any model that needs no export."""

    @abstractmethod
    def is_finite(self) -> bool: ...

    def counters(self) -> Row:
        """The first columns of the history."""
        return {"steps": self.steps}

    def figures(self) -> dict[str, float]:
        """The latest figures for TensorBoard. A learner without any gets no such log."""
        return {}

    def can_use(self, minutes: float) -> bool:
        """Whether that much time is worth another round."""
        return True


class PolicyLearner(Learner, Generic[H_co]):
    """The learner of an `--algorithm`, for the user's `network` or else the built-in one.

    Each worker learns from its own games, in `rounds`. Before each step of its optimiser, it
    counts the round's `steps` and calls `average_gradients`.

    Attributes:
        trained: Holds all its weights.
        parts: Its "network", and any "critic", which `--init` fills.
        exported: The network that the run keeps as `model.onnx`, unless the checkpoint plays.
    """

    trained: nn.Module
    optimizer: torch.optim.Optimizer
    parts: dict[str, nn.Module]
    exported: nn.Module | None
    model_file, evaluation_games = EXPORTED, 200

    def __init__(
        self,
        config: Config[H_co],
        network: OwnNetwork | None,
        agents: Mapping[str, Agent],
        group: Group,
    ) -> None:
        self.config, self.own_network, self.agents, self.group = config, network, agents, group
        self.rules, self.title = config.rules, config.algorithm
        self.evaluation_opponents = {name: agents[name] for name in config.evaluation_opponents}
        if network and network.is_slow:
            self.evaluation_games //= 4
        self.rations_pauses = config.device != "cpu"
        self.set_up()

    @staticmethod
    def of(config: Config[Any], *arguments: Any) -> "PolicyLearner[Any]":
        """The learner of the run's algorithm, whose module is imported only now."""
        with extra("train"):
            kind: type[PolicyLearner[Any]] = pkgutil.resolve_name(config.method.learner)
        return kind(config, *arguments)

    @abstractmethod
    def set_up(self) -> None:
        """Make the networks and the optimiser, from the run's seed."""

    @abstractmethod
    def restore(self, checkpoint: Checkpoint) -> None:
        """Take the weights, the optimiser's state and the steps of a stored run."""

    def new_rng(self) -> np.random.Generator:
        """A generator for this worker's games, which is a new one after each resumption."""
        return np.random.default_rng([self.config.seed, self.group.rank, self.steps])

    def rounds(self, schedule: Schedule) -> Iterator[float]:
        """The first worker's progress before each round of updates, until it is time to pause."""
        self._schedule, self._progress = schedule, self.group.number_from_first(schedule())
        while self._progress is not None:
            yield self._progress
            if self.group.size == 1:  # or else it has come with the gradients
                self._progress = schedule()

    def average_gradients(self) -> None:
        """Buffers, such as BatchNorm's statistics, follow the first worker's, as under DDP."""
        if self.group.size == 1:
            return
        weights = [each for group in self.optimizer.param_groups for each in group["params"]]
        # Looked up by name, because a module may assign to them.
        buffers = list(map(self.trained.get_buffer, self._stored_buffers))
        self._progress = self.group.average_gradients(weights, buffers, self._schedule())

    def share_weights(self) -> None:
        """Machines may round the same step differently, and a module may set its own weights."""
        self.group.copy_from_first([*self.trained.parameters(), *self.trained.buffers()])

    @functools.cached_property
    def _stored_buffers(self) -> list[str]:
        stored = self.trained.state_dict()
        return [name for name, _ in self.trained.named_buffers() if name in stored]

    def is_finite(self) -> bool:
        return all(weights.isfinite().all() for weights in self.trained.parameters())

    def document(self, history: list[Row], minutes: float) -> dict[str, Any]:
        """What a checkpoint says besides its weights."""
        return self.config.document() | {"history": history, "minutes": minutes}
