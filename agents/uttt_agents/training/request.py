"""What the user has asked of `train`, before any default is filled in."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from uttt_agents.training.algorithms import ALGORITHMS
from uttt_agents.training.hyperparameters import checked_values
from uttt_env.options import Opponents, listed_opponents
from uttt_env.players.make_agent import AgentLike, TorchModule
from uttt_env.players.names import AgentName, told_apart
from uttt_env.rules import Rules, get_rules
from uttt_env.support.checks import given

Policy = str | TorchModule | Callable[[], TorchModule]


@dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of `train` that configure a run. None stands for one that was left out."""

    algorithm: str | None = None
    steps: int | None = None
    minutes: float | None = None
    opponent: Opponents | None = None
    evaluate_against: Opponents | None = None
    rules: str | Rules | None = None
    opening: int | None = None
    seed: int | None = None
    policy: Policy | None = None
    teacher: AgentLike | None = None
    init: str | os.PathLike[str] | None = None
    device: str = "cpu"
    threads: int = 1
    hyperparameters: Mapping[str, Any] = field(default_factory=dict)

    @property
    def has_length(self) -> bool:
        return self.steps is not None or self.minutes is not None

    def opponents_by_name(self) -> list[tuple[str, AgentLike]]:
        return _by_name(_listed(self.opponent))

    def evaluation_opponents_by_name(self) -> list[tuple[str, AgentLike]]:
        """Those of `evaluate_against`, named so that none is taken for another opponent."""
        trained_against = _listed(self.opponent)
        return _by_name(trained_against + _listed(self.evaluate_against))[len(trained_against) :]

    def fixed_settings(self) -> dict[str, Any]:
        """The given fields of `Config` that cannot change when a run is resumed."""
        return given(
            algorithm=self.algorithm,
            opponents=tuple(name for name, _ in self.opponents_by_name()) or None,
            evaluate_against=tuple(dict(self.evaluation_opponents_by_name())) or None,
            rules=None if self.rules is None else get_rules(self.rules),
            opening=self.opening,
            seed=self.seed,
            policy=None if self.policy is None else str(AgentName.of(self.policy)),
            teacher=None if self.teacher is None else str(AgentName.of(self.teacher)),
            init=None if self.init is None else os.fspath(self.init),
        )

    def checked_hyperparameters(self, algorithm: str) -> dict[str, Any]:
        kind = ALGORITHMS[algorithm].hyperparameters
        return checked_values(algorithm, kind, given(**self.hyperparameters))


def _listed(opponents: Opponents | None) -> list[AgentLike]:
    return [] if opponents is None else list(listed_opponents(opponents))


def _by_name(agents: list[AgentLike]) -> list[tuple[str, AgentLike]]:
    names = told_apart(agents, [str(AgentName.of(each)) for each in agents])
    return list(zip(names, agents, strict=True))
