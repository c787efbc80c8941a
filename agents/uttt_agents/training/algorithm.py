"""All that the rest of the project knows of an `--algorithm`."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from uttt_agents.training.hyperparameter_fields import Hyperparameters, checked_value
from uttt_env.support import checks


class Circumstances(NamedTuple):
    """What a new run's defaults are chosen from. None of it is timed, so a seed fixes the run."""

    flops: int | None  # the user's network's for one position, or None for a built-in one
    needs_critic: bool  # whether it lacks the values that the algorithm needs
    is_trained: bool  # whether it starts from weights that have something to lose
    teacher: str | None
    cpu_minutes: float  # about how much work the run is allowed
    given: Mapping[str, float]  # what the user set, which wins


@dataclass(frozen=True, kw_only=True)
class Algorithm:
    """One way to train a policy. It needs no torch, which only its learner imports.

    Attributes:
        summary: What to use it for, as `uttt --help` says.
        learner: "module:Class" of a `PolicyLearner`.
        files: What it may write into a run's folder, besides what every run writes.
        checkpoints: Those of the files from which a run resumes. The first plays, in a run
            that exports nothing.
        policies: The built-in networks, each with the defaults in which it differs.
        network_shape: The hyperparameters that only the built-in network heeds.
        dry_run_limits: Upper limits of hyperparameters, under which one training step is quick.
        fitted_defaults: Those hyperparameters, and the "opening", in which a run differs.
        needs_values: Whether a network needs a value for each move, any value, or none.
        steps: With `minutes`, the length of a run that is given none.
        opponents: The default of `--opponent`. Without any, that flag does not apply.
        teacher: The same for `--teacher`.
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
    dry_run_limits: Mapping[str, float]
    fitted_defaults: Callable[[Circumstances], dict[str, float]]
    needs_values: Literal["moves", "any", "none"] = "any"
    steps: int | None = None
    minutes: float | None = None
    opponents: tuple[str, ...] = ()
    teacher: str | None = None
    evaluation_games: int

    def checked_values(self, given: Mapping[str, Any]) -> dict[str, float]:
        fields = {field.name: field for field in dataclasses.fields(self.hyperparameters)}
        return {
            name: checked_value(fields[checks.choice(f"{self.name} setting", name, fields)], value)
            for name, value in given.items()
        }

    def defaults(self, policy: str) -> dict[str, float]:
        return dataclasses.asdict(self.hyperparameters()) | dict(self.policies.get(policy, {}))
