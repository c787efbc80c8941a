"""What a run needs of whatever learns in it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from torch import nn

from uttt_agents.storage.checkpoints import Checkpoint
from uttt_agents.storage.history import Row
from uttt_agents.training.config import Settings
from uttt_agents.training.preflight.own_network import OwnNetwork
from uttt_env.players.agent import Agent

# Gives the run's progress from 0 to 1, or None when it is time to pause.
Schedule = Callable[[], float | None]


class Past(NamedTuple):
    """What a checkpoint has to keep for the run."""

    history: list[Row]
    minutes: float


class Learner(ABC):
    steps: int  # the moves that it has learned from

    @abstractmethod
    def learn(self, schedule: Schedule, threads: int) -> None:
        """Learn until `schedule` says to pause, or pause sooner to be evaluated and saved."""

    @abstractmethod
    def agent(self) -> Agent:
        """The player as it is now."""

    @abstractmethod
    def save(self, folder: Path, past: Past, is_best: bool) -> None:
        """Write a checkpoint in one atomic write, and any model that needs no export."""

    @abstractmethod
    def is_finite(self) -> bool: ...

    def counters(self) -> Row:
        """The first columns of the history."""
        return {"steps": self.steps}

    def figures(self) -> dict[str, float] | None:
        """Its own latest figures for TensorBoard, or None to keep no such log."""
        return None

    def can_use(self, minutes: float) -> bool:
        """Whether that much time is worth another round."""
        return True


class Start(NamedTuple):
    """What a `PolicyLearner` is made from."""

    settings: Settings
    network: OwnNetwork | None  # or None for the built-in one
    device: str
    opponents: Mapping[str, Agent]
    teacher: Agent | None = None
    checkpoint: Checkpoint | None = None


class PolicyLearner(Learner):
    """The learner of an `--algorithm`.

    Attributes:
        trained: Holds all its weights.
        parts: Its "network", and any "critic", which `--init` fills.
        exported: The network that the run keeps as `model.onnx`, unless the checkpoint plays.
    """

    trained: nn.Module
    parts: dict[str, nn.Module]
    exported: nn.Module | None

    def __init__(self, start: Start) -> None:
        self.settings = start.settings

    def is_finite(self) -> bool:
        return all(weights.isfinite().all() for weights in self.trained.parameters())

    def document(self, past: Past) -> dict[str, Any]:
        """What a checkpoint says besides its weights."""
        return self.settings.document() | past._asdict()
