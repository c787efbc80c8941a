"""What a user may set with `--set NAME=VALUE`: one dataclass for each algorithm."""

import contextlib
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from uttt_env.errors import OptionError
from uttt_env.support import checks


def _setting(default: Any, lowest: float, highest: float, meaning: str) -> Any:
    return dataclasses.field(
        default=default, metadata={"range": (lowest, highest), "help": meaning}
    )


@dataclass(frozen=True)
class PpoHyperparameters:
    """Those of MaskablePPO, under its own names."""

    learning_rate: float = _setting(3e-3, 1e-9, 10, "falls to a twentieth; 0.002 for mlp")
    n_envs: int = _setting(512, 1, 65_536, "games at once")
    n_steps: int = _setting(16, 2, 4096, "steps of each game in a rollout")
    batch_size: int = _setting(1024, 2, 1_000_000, "samples in a minibatch")
    n_epochs: int = _setting(2, 1, 100, "passes over a rollout")
    gamma: float = _setting(1.0, 0, 1, "the discount")
    gae_lambda: float = _setting(0.8, 0, 1, "of the advantage estimate")
    clip_range: float = _setting(0.2, 1e-6, 10, "of the probability ratio")
    ent_coef: float = _setting(0.01, 0, 10, "the weight of the entropy bonus")
    vf_coef: float = _setting(0.5, 0, 1000, "the weight of the value loss")
    max_grad_norm: float = _setting(0.5, 1e-6, 1e9, "gradients are clipped to it")


@dataclass(frozen=True)
class KlentHyperparameters:
    learning_rate: float = _setting(0.01, 1e-9, 1e9, "Muon's, for matrices; Adam gets 0.3 of it")
    decay_share: float = _setting(0.67, 0, 1, "the last part of the run, in which it falls")
    momentum: float = _setting(0.9, 0, 0.999, "of Muon")
    weight_decay: float = _setting(0.0, 0, 10, "of the matrices")
    alpha: float = _setting(0.03, 1e-4, 100, "the weight of entropy")
    beta: float = _setting(0.3, 0, 100, "the weight of staying near the current policy")
    td_lambda: float = _setting(0.85, 0, 1, "of the lambda-return")
    value_weight: float = _setting(16.0, 0, 1000, "the weight of the action values' loss")
    games: int = _setting(1024, 1, 65_536, "games at once, on each thread")
    plies: int = _setting(8, 1, 256, "moves of each game in a rollout")
    batch_size: int = _setting(1024, 2, 1_000_000, "samples in a minibatch")
    channels: int = _setting(32, 4, 1024, "the built-in network's width")
    blocks: int = _setting(1, 1, 32, "how often it mixes the boards")


Hyperparameters = PpoHyperparameters | KlentHyperparameters
ALGORITHMS: dict[str, type[Hyperparameters]] = {
    "ppo": PpoHyperparameters,
    "klent": KlentHyperparameters,
}


def checked_values(algorithm: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, each of its field's type and within its range. A value may be text."""
    fields = {field.name: field for field in dataclasses.fields(ALGORITHMS[algorithm])}
    values: dict[str, Any] = {}
    for name, value in given.items():
        field = fields[checks.choice(f"{algorithm} setting", name, fields)]
        number, (lowest, highest) = _as_number(value), field.metadata["range"]
        if field.type is int:
            whole = isinstance(number, float) and number.is_integer()
            values[name] = checks.integer(name, int(number) if whole else number, lowest, highest)
        else:
            values[name] = checks.number(name, number, lowest, highest)
    return values


def as_mapping(given: Hyperparameters | Mapping[str, Any] | None) -> dict[str, Any]:
    return dataclasses.asdict(given) if isinstance(given, Hyperparameters) else dict(given or {})


def parse_assignments(assignments: list[str]) -> dict[str, str]:
    for text in assignments:
        if "=" not in text:
            raise OptionError(f"--set takes NAME=VALUE, as in learning_rate=1e-3, not {text!r}")
    pairs = (text.split("=", 1) for text in assignments)
    return {name.strip().replace("-", "_"): value for name, value in pairs}


def describe_settings(algorithm: str) -> list[str]:
    fields = dataclasses.fields(ALGORITHMS[algorithm])
    return [f"{f'{f.name}={f.default:g}':<21}{f.metadata['help']}" for f in fields]


def _as_number(value: Any) -> Any:
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return float(value)
    return value
