"""What a `uttt train` run was asked to do."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from uttt_agents.training.hyperparameters import ALGORITHMS, checked_values
from uttt_env.engine.chance import LONGEST_OPENING
from uttt_env.errors import FileError, OptionError
from uttt_env.players.names import AgentName
from uttt_env.rules import Rules
from uttt_env.support import checks, files

FORMAT, VERSION = "uttt-run", 2
RUN_ATTRIBUTE = "uttt_run"  # of an SB3 model, so that one atomic write covers both
SELF = "self"
DEFAULT_STEPS, DEFAULT_KLENT_MINUTES = 400_000, 1.0
BUILT_IN_POLICIES = {"ppo": ("mlp", "cnn"), "klent": ("cnn",)}
_MLP_LEARNING_RATE = 2e-3
_SELF_PLAY_BASELINES = "cpu", "random", "line-builder"
_SELF_PLAY_YARDSTICK = "mcts:100"


@dataclass(frozen=True)
class Settings:
    """A run ends at `steps` or after `minutes`, whichever is set and comes first.

    Attributes:
        kept: For each opponent whose file the run replaced, the name of its copy in the folder.
    """

    opponents: tuple[str, ...] = ()
    rules: Rules = field(default_factory=Rules)
    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    policy: str = "cnn"
    opening: int = 4
    algorithm: str = "ppo"
    hyperparameters: dict[str, Any] = field(default_factory=dict)
    kept: dict[str, str] = field(default_factory=dict)

    def checked(self) -> "Settings":
        """These settings, validated, with every default filled in."""
        is_ppo = checks.choice("algorithm", self.algorithm, ALGORITHMS) == "ppo"
        if self.opponents and not is_ppo:
            raise OptionError("--opponent does not apply to klent, which only plays itself")
        steps, minutes = self.steps, self.minutes
        if steps is None and minutes is None:
            steps, minutes = (DEFAULT_STEPS, None) if is_ppo else (None, DEFAULT_KLENT_MINUTES)
        self._check_policy()
        rate = {"learning_rate": _MLP_LEARNING_RATE} if self.policy == "mlp" else {}
        values: dict[str, Any] = rate | checked_values(self.algorithm, self.hyperparameters)
        return replace(
            self,
            opponents=self.opponents or (("cpu", "random") if is_ppo else ()),
            steps=None if steps is None else checks.integer("steps", steps, 1),
            minutes=None if minutes is None else checks.number("minutes", minutes, 0.001, 1e6),
            seed=checks.integer("seed", self.seed, 0, 2**32 - 1),
            opening=checks.integer("opening", self.opening, 0, LONGEST_OPENING),
            hyperparameters=asdict(ALGORITHMS[self.algorithm](**values)),
        )

    @property
    def has_own_network(self) -> bool:
        return self.policy not in BUILT_IN_POLICIES[self.algorithm]

    @property
    def self_play(self) -> bool:
        return SELF in self.opponents

    @property
    def fixed_opponents(self) -> list[str]:
        """Those that PPO trains against, besides the policy's own snapshots."""
        return [name for name in self.opponents if name != SELF] or list(_SELF_PLAY_BASELINES)

    @property
    def yardsticks(self) -> list[str]:
        """Those that the periodic evaluation plays."""
        if self.algorithm == "klent":
            return ["cpu", _SELF_PLAY_YARDSTICK]
        return list(dict.fromkeys(self.fixed_opponents + [_SELF_PLAY_YARDSTICK] * self.self_play))

    def progress(self, steps: int, minutes: float) -> float:
        by_steps = steps / self.steps if self.steps else 0
        return min(1.0, max(by_steps, minutes / self.minutes if self.minutes else 0))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Settings":
        """Version 1 lacks the last three fields, whose defaults are what it used."""
        opponents = tuple(map(str, files.field(fields, "opponents", list)))
        rules = Rules.from_json(files.field(fields, "rules", dict))
        try:
            return replace(cls(**fields), opponents=opponents, rules=rules).checked()
        except (TypeError, AttributeError) as error:
            raise FileError(f'"settings" is damaged: {error}') from error

    def _check_policy(self) -> None:
        name = AgentName.parse(self.policy)
        if self.has_own_network and not (name.is_object or name.is_source):
            names = ", ".join(BUILT_IN_POLICIES[self.algorithm])
            raise OptionError(
                f"unknown policy {self.policy!r} for {self.algorithm}; "
                f"choose from {names}, or give FILE.py:NAME"
            )
