"""All that the rest of the project knows of an `--algorithm`."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from uttt_agents.training.hyperparameter import Hyperparameters, checked_value
from uttt_env.support import checks


@dataclass(frozen=True, kw_only=True)
class Algorithm:
    """One way to train a policy. It needs no torch, which only its learner imports.

    Attributes:
        summary: A few words for `--help`.
        learner: "module:Class" of a `PolicyLearner`.
        files: What it may write into a run's folder, besides what every run writes.
        checkpoints: Those of the files from which a run resumes. The first plays, in a run
            that exports nothing.
        policies: The built-in networks, each with the defaults in which it differs.
        network_shape: The hyperparameters that only the built-in network heeds.
        rehearsal: Upper limits of hyperparameters, under which one training step is quick.
        needs_action_values: Whether it needs a value for each move, or one for the position.
        steps: With `minutes`, the length of a run that is given none.
        opponents: The default of `--opponent`. Without any, that flag does not apply.
        evaluation_games: Against each opponent of the periodic evaluation.
    """

    name: str
    summary: str
    learner: str
    files: tuple[str, ...]
    checkpoints: tuple[str, ...]
    hyperparameters: type[Hyperparameters]
    policies: Mapping[str, Mapping[str, float]]
    network_shape: tuple[str, ...] = ()
    rehearsal: Mapping[str, float]
    needs_action_values: bool = False
    steps: int | None = None
    minutes: float | None = None
    opponents: tuple[str, ...] = ()
    evaluation_games: int

    def checked_values(self, given: Mapping[str, Any]) -> dict[str, float]:
        fields = {field.name: field for field in dataclasses.fields(self.hyperparameters)}
        return {
            name: checked_value(fields[checks.choice(f"{self.name} setting", name, fields)], value)
            for name, value in given.items()
        }

    def defaults(self, policy: str) -> dict[str, float]:
        return dataclasses.asdict(self.hyperparameters()) | dict(self.policies.get(policy, {}))
