"""From what the user asked for, and what a stored run says, to a run's `Config`."""

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from uttt_agents.execution.distributed import place_under_torchrun
from uttt_agents.storage.checkpoints import Checkpoint
from uttt_agents.storage.run_folder import check_unchanged
from uttt_agents.training.algorithms import ALGORITHMS, BOARD, DEFAULT_ALGORITHM, defaults_for
from uttt_agents.training.config import Config, config_of, name_again
from uttt_agents.training.defaults import (
    SHAPE_WITHOUT_MESSAGES,
    Defaults,
    fitted_defaults,
    harder_opponents,
)
from uttt_agents.training.hyperparameters import Hyperparameters, checked_values, usual_values
from uttt_env.errors import OptionError, UtttWarning, extra
from uttt_env.options import Opponents, listed_opponents
from uttt_env.players.make_agent import AgentLike, TorchModule
from uttt_env.players.names import AgentName, told_apart, without_trust
from uttt_env.rules import Rules, get_rules, same_game
from uttt_env.support import checks
from uttt_env.support.checks import given

Policy = str | TorchModule | Callable[[], TorchModule]
if TYPE_CHECKING:
    from uttt_agents.loading.stored_weights import StoredWeights
    from uttt_agents.training.inputs.own_network import OwnNetwork
    from uttt_agents.training.inputs.starting_point import StartingPoint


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
        """The agents of `evaluate_against`, under names that no training opponent has."""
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


class Plan(NamedTuple):
    """A run's configuration, with what was loaded or fitted in order to settle it."""

    config: Config[Any]
    network: "OwnNetwork | None"
    first_weights: "StoredWeights | None"  # of `--init`
    fitted: Defaults


def resolve(request: Request, checkpoint: Checkpoint | None = None) -> Plan:
    """Settle the settings of a new run, or of the one that resumes from `checkpoint`."""
    start = None if checkpoint else _starting_point(request)
    config = _resumed(request, checkpoint) if checkpoint else _new(request, start)
    place = place_under_torchrun()
    config = replace(
        config, workers=place.size if place else request.threads, device=device_of(request)
    )
    network = own_network(request, config)
    config, fitted = (config, {}) if checkpoint else _with_defaults(config, request, network)
    if network:
        network.add_critic_if_wanted(config)
    return Plan(config, network, start.weights if start else None, fitted)


def device_of(request: Request) -> str:
    if request.device == "cpu":  # which needs no torch
        return "cpu"
    with extra("train"):
        from uttt_agents.execution.hardware import checked_device
    return checked_device(request.device)


def own_network(request: Request, config: Config[Any]) -> "OwnNetwork | None":
    if not config.has_own_network:
        return None
    with extra("train"):
        from uttt_agents.training.inputs.own_network import load_own_network
    return load_own_network(request.policy, config)


def _new(request: Request, start: "StartingPoint | None") -> Config[Hyperparameters]:
    """A new run, whose hyperparameters are None where they have yet to be fitted."""
    asked = request.fixed_settings()
    algorithm = checks.choice("algorithm", asked.get("algorithm", DEFAULT_ALGORITHM), ALGORITHMS)
    if start and request.policy is None:
        asked["policy"] = start.policy_for(algorithm)
    method = defaults_for(algorithm, asked.get("policy", BOARD))
    length = request if request.has_length else method
    usual = Config(
        algorithm=algorithm,
        rules=(start and start.rules) or Rules(),
        steps=length.steps,
        minutes=length.minutes,
        seed=0,
        opening=method.opening,
        policy=BOARD,
        opponents=method.opponents,
        evaluate_against=(),
        teacher=method.teacher,
        hyperparameters=method.hyperparameters(**request.checked_hyperparameters(algorithm)),
        kept={},
        init=None,
        earlier_teachers=start.teachers if start else (),
    )
    config = replace(usual, **asked).checked()
    if start and start.rules and not same_game(start.rules, config.rules):
        advice = f"{start.name} was made for {start.rules} rules, but goes on under {config.rules}"
        warnings.warn(advice, UtttWarning, stacklevel=1)
    is_board, chosen = config.policy == BOARD, given(**vars(config.hyperparameters))
    shape = ((start and start.board_shape) or {}) if is_board else SHAPE_WITHOUT_MESSAGES
    for name, value in shape.items():
        if not is_board and chosen.get(name, value) != value:
            whose = "yours" if config.has_own_network else config.policy
            raise OptionError(f"{name} shapes the built-in network, and does not apply to {whose}")
    return replace(config, hyperparameters=method.hyperparameters(**{**shape, **chosen}))


def _starting_point(request: Request) -> "StartingPoint | None":
    policy = AgentName.of(BOARD if request.policy is None else request.policy)
    if request.init is None and policy.weights is None:
        return None
    with extra("train"):
        from uttt_agents.training.inputs.starting_point import StartingPoint
    if request.init is None:
        return StartingPoint.of_policy(policy)
    return StartingPoint.of(request.init)


def _with_defaults(
    config: Config[Any], request: Request, network: "OwnNetwork | None"
) -> tuple[Config[Hyperparameters], Defaults]:
    """Fills in what was left out. Also returns those of the defaults that were fitted."""
    kind = config.method.hyperparameters
    usual = usual_values(kind) | {"opening": config.opening}
    chosen = given(**vars(config.hyperparameters), opening=request.opening)
    has_weights = config.init is not None or AgentName.parse(config.policy).weights is not None
    looks_trained = not has_weights and network is not None and network.looks_trained()
    defaults = fitted_defaults(config, network, has_weights or looks_trained)
    values: dict[str, Any] = usual | defaults | chosen
    if looks_trained and "learning_rate" not in chosen:
        as_new = usual | fitted_defaults(config, network, is_trained=False) | chosen
        _warn_of_fine_tuning(config.policy, values, as_new)
    opening = int(values.pop("opening"))
    opponents = tuple(dict.fromkeys([*harder_opponents(config), *config.evaluate_against]))
    config = replace(
        config, opening=opening, evaluate_against=opponents, hyperparameters=kind(**values)
    )
    return config, {name: value for name, value in defaults.items() if name not in chosen}


def _warn_of_fine_tuning(policy: str, values: Defaults, as_new: Defaults) -> None:
    flags = (
        f"--opening {value}" if name == "opening" else f"--set {name}={value:g}"
        for name, value in as_new.items()
        if value != values[name]
    )
    advice = (
        f"{policy} looks trained, so it is fine-tuned at learning_rate={values['learning_rate']:g};"
        f" to train it as a new network, pass {' '.join(flags)}"
    )
    warnings.warn(advice, UtttWarning, stacklevel=1)


def _resumed(request: Request, checkpoint: Checkpoint) -> Config[Hyperparameters]:
    config = config_of(checkpoint)
    asked = request.fixed_settings()
    began, wanted = _without_trust(vars(config)), _without_trust(asked)
    evaluate_against = wanted.get("evaluate_against", ())
    if set(evaluate_against) <= set(began["evaluate_against"]):
        wanted.pop("evaluate_against", None)  # the run may have added some by itself
    check_unchanged(began, wanted)
    check_unchanged(vars(config.hyperparameters), request.checked_hyperparameters(config.algorithm))
    folder = checkpoint.path.parent
    if config.has_own_network and request.policy is None:
        raise name_again(folder, "--policy", [config.policy])
    an_opponent_runs_code = any(AgentName.parse(name).runs_code for name in config.opponents)
    if an_opponent_runs_code and "opponents" not in asked:
        raise name_again(folder, "--opponent", config.opponents)
    with_code = [name for name in config.evaluate_against if AgentName.parse(name).runs_code]
    if any(without_trust(name) not in evaluate_against for name in with_code):
        raise name_again(folder, "--evaluate-against", with_code)
    if config.teacher and AgentName.parse(config.teacher).runs_code and request.teacher is None:
        raise name_again(folder, "--teacher", [config.teacher])
    if not request.has_length:
        return config
    changed = replace(config, steps=request.steps, minutes=request.minutes).checked()
    # `--steps 1`, or any length that the run has passed, only renews the run's files.
    only_renews = changed.steps == 1 or checkpoint.has_reached(changed.steps, changed.minutes)
    return config if only_renews else changed


def _without_trust(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A model is the same opponent or teacher with `trusted:` as without."""
    plain = dict(settings)
    if plain.get("teacher"):
        plain["teacher"] = without_trust(plain["teacher"])
    for key in plain.keys() & {"opponents", "evaluate_against"}:
        plain[key] = tuple(map(without_trust, plain[key]))
    return plain
