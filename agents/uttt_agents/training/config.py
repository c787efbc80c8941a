"""The configuration of a `uttt train` run, and how it is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Generic, TypeVar

from uttt_agents.storage.checkpoints import FORMAT, VERSION, Checkpoint
from uttt_agents.training.algorithms import ALGORITHMS, SELF, Algorithm
from uttt_agents.training.hyperparameters import Hyperparameters, checked_values
from uttt_env.engine.chance import LONGEST_OPENING
from uttt_env.errors import FileError, OptionError, UtttError
from uttt_env.players.names import AgentName
from uttt_env.rules import Rules
from uttt_env.support import checks, files

LIBRARIES = "gymnasium", "torch", "stable-baselines3", "sb3-contrib"  # whose versions matter
_BASELINES = "cpu", "random", "line-builder"
_HARDER_OPPONENT = "mcts:100"  # for evaluating self-play, which soon beats the baselines

H_co = TypeVar("H_co", bound=Hyperparameters, covariant=True)


@dataclass(frozen=True, kw_only=True)
class Config(Generic[H_co]):
    """Everything that decides a run. It ends at `steps` or after `minutes`, whichever is first.

    Attributes:
        evaluate_against: More opponents for the periodic evaluation, given or fitted.
        kept: For each opponent or teacher whose file the run replaced, the name of its copy.
        init: The run or the file whose weights this one began with.
        earlier_teachers: The teachers of `init`.
        device, workers: These two are not stored, so a run may resume with others.
    """

    algorithm: str
    rules: Rules
    steps: int | None
    minutes: float | None
    seed: int
    opening: int
    policy: str
    opponents: tuple[str, ...]
    evaluate_against: tuple[str, ...]
    teacher: str | None
    hyperparameters: H_co
    kept: Mapping[str, str]
    init: str | None
    earlier_teachers: tuple[str, ...]
    device: str = "cpu"
    workers: int = 1

    @property
    def method(self) -> Algorithm:
        return ALGORITHMS[self.algorithm]

    @property
    def has_own_network(self) -> bool:
        return self.policy not in self.method.policies

    @property
    def teachers(self) -> tuple[str, ...]:
        """Every teacher that its weights have learned from."""
        return tuple(dict.fromkeys(filter(None, [*self.earlier_teachers, self.teacher])))

    @property
    def self_play(self) -> bool:
        return SELF in self.opponents

    @property
    def fixed_opponents(self) -> list[str]:
        """Its opponents besides itself; the baselines if `opponent_share` is set but names none."""
        named = [name for name in self.opponents if name != SELF]
        has_share = getattr(self.hyperparameters, "opponent_share", 0)
        return named or (list(_BASELINES) if has_share else [])

    @property
    def evaluation_opponents(self) -> list[str]:
        harder = [_HARDER_OPPONENT] if self.self_play or not self.opponents else []
        usual = self.fixed_opponents or ["cpu"]
        return list(dict.fromkeys([*usual, *harder, *self.evaluate_against]))

    def checked(self) -> "Config[H_co]":
        """This configuration, validated, with NumPy's numbers turned into Python's."""
        method, policy = self.method, AgentName.parse(self.policy)
        if self.opponents and not method.opponents:
            raise OptionError(f"--opponent does not apply to {self.algorithm}, only to ppo")
        if SELF in self.evaluate_against:
            raise OptionError(f"--evaluate-against takes a fixed agent, which {SELF} is not")
        if self.teacher is not None and method.teacher is None:
            raise OptionError(f"--teacher does not apply to {self.algorithm}, only to imitation")
        if self.has_own_network and not (policy.is_object or policy.is_source):
            raise OptionError(
                f"unknown policy {self.policy!r} for {self.algorithm}; "
                f"choose from {', '.join(method.policies)}, or give FILE.py:NAME"
            )
        steps, minutes = self.steps, self.minutes
        return replace(
            self,
            steps=None if steps is None else checks.integer("steps", steps, 1),
            minutes=None if minutes is None else checks.number("minutes", minutes, 0.001, 1e6),
            seed=checks.integer("seed", self.seed, 0, 2**32 - 1),
            opening=checks.integer("opening", self.opening, 0, LONGEST_OPENING),
        )

    def document(self) -> dict[str, Any]:
        """How `settings.json` and every checkpoint begin."""
        settings = asdict(self)
        del settings["device"], settings["workers"]
        return {"format": FORMAT, "version": VERSION, "settings": settings}


def config_of(checkpoint: Checkpoint) -> Config[Hyperparameters]:
    with files.reading(checkpoint.path):
        return stored_config(checkpoint.settings)


def name_again(run: object, flag: str, names: Sequence[str]) -> OptionError:
    again = " ".join(f"{flag} {name}" for name in names)
    return OptionError(f"{run}: a run never loads code by itself; name it again: {again}")


def stored_config(settings: dict[str, Any]) -> Config[Hyperparameters]:
    """Read a checkpoint's settings. None has a default, so none can change unnoticed."""
    try:
        config = _parse(settings).checked()
        if unknown := settings.keys() - config.document()["settings"].keys():
            raise FileError(f'"{min(unknown)}" is unknown')
    except UtttError as error:
        raise FileError(f'"settings" is damaged: {error}') from error
    return config


def _parse(settings: dict[str, Any]) -> Config[Hyperparameters]:
    def field(key: str, kind: type, may_be_null: bool = False) -> Any:
        is_null = key in settings and settings[key] is None
        return None if is_null and may_be_null else files.field(settings, key, kind)

    def names(key: str, kind: type, may_be_empty: bool = True) -> Any:
        value = field(key, kind)
        listed = value.values() if kind is dict else value
        if not (all(isinstance(name, str) for name in listed) and (listed or may_be_empty)):
            raise FileError(f'"{key}" must hold the names of agents')
        return value

    algorithm = checks.choice("algorithm", field("algorithm", str), ALGORITHMS)
    method = ALGORITHMS[algorithm]
    values = checked_values(algorithm, method.hyperparameters, field("hyperparameters", dict))
    if missing := method.hyperparameters.__dataclass_fields__.keys() - values.keys():
        raise FileError(f'"{min(missing)}" is missing')
    config = Config(
        algorithm=algorithm,
        rules=Rules.from_json(field("rules", dict)),
        steps=field("steps", int, may_be_null=True),
        minutes=field("minutes", float, may_be_null=True),
        seed=field("seed", int),
        opening=field("opening", int),
        policy=field("policy", str),
        opponents=tuple(names("opponents", list, may_be_empty=not method.opponents)),
        evaluate_against=tuple(names("evaluate_against", list)),
        teacher=field("teacher", str, may_be_null=method.teacher is None),
        hyperparameters=method.hyperparameters(**values),
        kept=names("kept", dict),
        init=field("init", str, may_be_null=True),
        earlier_teachers=tuple(names("earlier_teachers", list)),
    )
    if config.steps is None and config.minutes is None:
        raise FileError('"steps" and "minutes" are both null')
    return config
