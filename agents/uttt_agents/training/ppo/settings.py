"""What a `uttt train` run was asked to do."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from uttt_env import checks, files
from uttt_env.engine.chance import LONGEST_OPENING
from uttt_env.rules import Rules

SELF = "self"
DEFAULT_STEPS = 400_000
_SELF_PLAY_BASELINES = "cpu", "random", "line-builder"
_SELF_PLAY_YARDSTICK = "mcts:100"


@dataclass(frozen=True)
class Settings:
    """A run ends at `steps` or after `minutes`, whichever is set and comes first."""

    opponents: tuple[str, ...] = ("cpu", "random")
    rules: Rules = Rules()  # noqa: RUF009
    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    policy: str = "cnn"
    opening: int = 4

    def checked(self) -> "Settings":
        """These settings, validated, with the default length if none is set."""
        steps = DEFAULT_STEPS if self.steps is None and self.minutes is None else self.steps
        return replace(
            self,
            steps=None if steps is None else checks.integer("steps", steps, 1),
            minutes=None
            if self.minutes is None
            else checks.number("minutes", self.minutes, 0.001, 1e6),
            seed=checks.integer("seed", self.seed, 0, 2**32 - 1),
            policy=checks.choice("policy", self.policy, ("mlp", "cnn")),
            opening=checks.integer("opening", self.opening, 0, LONGEST_OPENING),
        )

    @property
    def self_play(self) -> bool:
        return SELF in self.opponents

    @property
    def fixed_opponents(self) -> list[str]:
        """Those that are trained against, besides the policy's own snapshots."""
        return [name for name in self.opponents if name != SELF] or list(_SELF_PLAY_BASELINES)

    @property
    def yardsticks(self) -> list[str]:
        """Those that the periodic evaluation plays."""
        return list(dict.fromkeys(self.fixed_opponents + [_SELF_PLAY_YARDSTICK] * self.self_play))

    def progress(self, steps: int, minutes: float) -> float:
        by_steps = steps / self.steps if self.steps else 0
        return min(1.0, max(by_steps, minutes / self.minutes if self.minutes else 0))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Settings":
        opponents = tuple(files.field(fields, "opponents", list))
        rules = Rules.from_json(files.field(fields, "rules", dict))
        return replace(cls(**fields), opponents=opponents, rules=rules).checked()
