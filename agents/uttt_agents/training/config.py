"""What a `uttt train` run was asked to do."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from uttt_agents.storage.checkpoints import FORMAT, VERSION
from uttt_agents.training.algorithm import Algorithm
from uttt_agents.training.algorithms import ALGORITHMS, DEFAULT_ALGORITHM
from uttt_env.engine.chance import LONGEST_OPENING
from uttt_env.errors import FileError, OptionError
from uttt_env.players.names import AgentName
from uttt_env.rules import Rules
from uttt_env.support import checks, files

SELF = "self"
_SELF_PLAY_BASELINES = "cpu", "random", "line-builder"
_EVALUATION_OPPONENT = "mcts:100"  # for self-play, which soon beats the baselines


@dataclass(frozen=True)
class Settings:
    """A run ends at `steps` or after `minutes`, whichever is set and comes first.

    Attributes:
        kept: For each agent whose file the run replaced, the name of its copy in the folder.
            Stored runs have it under this name.
        init: The run whose weights it began with.
        earlier_teachers: Those that the weights of `init` had learned from.
    """

    opponents: tuple[str, ...] = ()
    rules: Rules = field(default_factory=Rules)
    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    policy: str = "cnn"
    opening: int = 4
    algorithm: str = DEFAULT_ALGORITHM
    hyperparameters: dict[str, Any] = field(default_factory=dict)
    kept: dict[str, str] = field(default_factory=dict)
    teacher: str | None = None
    init: str | None = None
    earlier_teachers: tuple[str, ...] = ()

    def checked(self) -> "Settings":
        """These settings, validated, with every default filled in."""
        method = self.method
        if self.opponents and not method.opponents:
            raise OptionError(f"--opponent does not apply to {method.name}, only to ppo")
        if self.teacher is not None and method.teacher is None:
            raise OptionError(f"--teacher does not apply to {method.name}, only to imitation")
        steps, minutes = self.steps, self.minutes
        if steps is None and minutes is None:
            steps, minutes = method.steps, method.minutes
        return replace(
            self,
            hyperparameters=self._checked_hyperparameters(),
            opponents=self.opponents or method.opponents,
            teacher=method.teacher if self.teacher is None else self.teacher,
            steps=None if steps is None else checks.integer("steps", steps, 1),
            minutes=None if minutes is None else checks.number("minutes", minutes, 0.001, 1e6),
            seed=checks.integer("seed", self.seed, 0, 2**32 - 1),
            opening=checks.integer("opening", self.opening, 0, LONGEST_OPENING),
        )

    def with_defaults(self, defaults: Mapping[str, float]) -> "Settings":
        """With those hyperparameters, among which the "opening" may be."""
        values = dict(defaults)
        opening = int(values.pop("opening", self.opening))
        return replace(self, opening=opening, hyperparameters=self.hyperparameters | values)

    @property
    def teachers(self) -> tuple[str, ...]:
        """All that its weights have learned from."""
        return tuple(dict.fromkeys(filter(None, [*self.earlier_teachers, self.teacher])))

    @property
    def method(self) -> Algorithm:
        """The `Algorithm` that `algorithm` names."""
        return ALGORITHMS[checks.choice("algorithm", self.algorithm, ALGORITHMS)]

    @property
    def has_own_network(self) -> bool:
        return self.policy not in self.method.policies

    @property
    def self_play(self) -> bool:
        return SELF in self.opponents

    @property
    def fixed_opponents(self) -> list[str]:
        """Those that it trains against, besides the policy's own snapshots."""
        return [name for name in self.opponents if name != SELF] or list(_SELF_PLAY_BASELINES)

    @property
    def evaluation_opponents(self) -> list[str]:
        """Those that the periodic evaluation plays."""
        if not self.opponents:
            return ["cpu", _EVALUATION_OPPONENT]
        return list(dict.fromkeys(self.fixed_opponents + [_EVALUATION_OPPONENT] * self.self_play))

    def document(self) -> dict[str, Any]:
        """How `settings.json` and every checkpoint begin."""
        return {"format": FORMAT, "version": VERSION, "settings": asdict(self)}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Settings":
        """Earlier versions lack the last fields, whose defaults are what they used."""
        opponents = tuple(map(str, files.field(fields, "opponents", list)))
        rules = Rules.from_json(files.field(fields, "rules", dict))
        try:
            stored = replace(cls(**fields), opponents=opponents, rules=rules)
            if not isinstance(stored.teacher, str | None):
                raise TypeError("its teacher is no name")
            earlier_teachers = tuple(map(str, stored.earlier_teachers))
            return replace(stored, earlier_teachers=earlier_teachers).checked()
        except (TypeError, AttributeError) as error:
            raise FileError(f'"settings" is damaged: {error}') from error

    def _checked_hyperparameters(self) -> dict[str, Any]:
        method, name = self.method, AgentName.parse(self.policy)
        if self.has_own_network and not (name.is_object or name.is_source):
            raise OptionError(
                f"unknown policy {self.policy!r} for {method.name}; "
                f"choose from {', '.join(method.policies)}, or give FILE.py:NAME"
            )
        defaults = method.defaults(self.policy)
        values = defaults | method.checked_values(self.hyperparameters)
        for key in method.network_shape if self.has_own_network else ():
            if values[key] != defaults[key]:
                raise OptionError(
                    f"{key} shapes the built-in network, so it does not apply to yours"
                )
        return values
