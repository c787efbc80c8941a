"""What a run needs of an algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import nn

from uttt_env.players.agent import Agent

EXPORTED = "model.onnx"


class Learner(ABC):
    steps: int  # the moves that it has learned from
    trained: nn.Module  # holds all its weights

    @abstractmethod
    def learn(self, schedule: Callable[[], float | None], threads: int) -> None:
        """Learn for as long as `schedule` gives the run's progress, from 0 to 1, and not None."""

    @abstractmethod
    def agent(self) -> Agent:
        """The policy as it is now."""

    @abstractmethod
    def save(self, folder: Path, about: dict[str, Any], is_best: bool) -> None:
        """Write a checkpoint that also holds `about`, in one atomic write."""

    @abstractmethod
    def finish(self, folder: Path) -> Path:
        """Leave the model that the folder's name stands for, and return its path."""

    @abstractmethod
    def figures(self) -> dict[str, float]:
        """Its own latest figures, for TensorBoard."""

    def is_finite(self) -> bool:
        return all(weights.isfinite().all() for weights in self.trained.parameters())
