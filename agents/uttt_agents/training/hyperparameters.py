"""Each algorithm's hyperparameters: what `--set NAME=VALUE` can change."""

import contextlib
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from uttt_agents.search.guided import MOST_SIMULATIONS
from uttt_env.support import checks

_RANGES_AND_MEANINGS = {
    "learning_rate": (1e-9, 1e9, "Muon's learning rate; Adam gets 0.3 times as much."),
    "decay_share": (0, 1, "Final fraction of the run over which the learning rate decays."),
    "momentum": (0, 0.999, "Muon's momentum."),
    "weight_decay": (0, 10, "Weight decay of the matrices."),
    "muon_rows": (1, 100_000, "Muon splits matrices with more rows than this, for speed."),
    "td_lambda": (0, 1, "Lambda of the returns that the values learn."),
    "value_weight": (0, 1000, "Weight of the value loss."),
    "reuse": (0.01, 1000, "Average number of times that a position is learned from."),
    "buffer_size": (2, 500_000, "Positions in each worker's replay buffer."),
    "symmetries": (1, 8, "Symmetries for data augmentation; 1 turns it off."),
    "games": (1, 65_536, "Games that each worker plays at once."),
    "plies": (1, 256, "Moves of each game in a rollout."),
    "batch_size": (2, 1_000_000, "Samples in each worker's minibatch."),
    "channels": (4, 1024, "Width of the built-in network."),
    "blocks": (1, 32, "Depth of the built-in network."),
    "messages": (0, 1, "Pass messages between boards (1) or not (0)."),
}


class Hyperparameters:
    """The base of frozen dataclasses whose fields are made by `hyperparameter`.

    A field that the user leaves out is None until a run's `Config` is resolved.
    """

    __dataclass_fields__: ClassVar[dict[str, "dataclasses.Field[Any]"]]


Kind = TypeVar("Kind", bound=type[Hyperparameters])


def hyperparameter(usual: float, lowest: float, highest: float, meaning: str) -> Any:
    """`usual` is its value in a run that is given no options."""
    about = {"usual": usual, "range": (lowest, highest), "meaning": meaning}
    return dataclasses.field(default=None, metadata=about)


def usual_values(kind: type[Hyperparameters]) -> dict[str, float]:
    return {field.name: field.metadata["usual"] for field in dataclasses.fields(kind)}


def checked_values(
    algorithm: str, kind: type[Hyperparameters], values: Mapping[str, Any]
) -> dict[str, Any]:
    """`values`, which may be text, each converted to its field's type and within its range."""
    fields = kind.__dataclass_fields__
    return {
        name: _checked_value(fields[checks.choice(f"{algorithm} setting", name, fields)], value)
        for name, value in values.items()
    }


def help_lines(kind: type[Hyperparameters], values: Mapping[str, float]) -> list[str]:
    """A line for each field, with its value and its meaning."""
    fields = dataclasses.fields(kind)
    return [f"{f'{f.name}={values[f.name]:g}':<21}{f.metadata['meaning']}" for f in fields]


def documented(kind: Kind) -> Kind:
    """Add the fields to the class's docstring, for `help` and notebooks."""
    kind.__doc__ = (
        f"{kind.__doc__}\n\nA field that you leave out is None, and the run fits it to its network "
        "and length.\nThese are the values of a run without options:\n    "
    ) + "\n    ".join(help_lines(kind, usual_values(kind)))
    return kind


def _checked_value(field: "dataclasses.Field[Any]", value: Any) -> float:
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = float(value)
    lowest, highest = field.metadata["range"]
    if field.type is not int:
        return checks.number(field.name, value, lowest, highest)
    is_whole = isinstance(value, float) and value.is_integer()
    return checks.integer(field.name, int(value) if is_whole else value, lowest, highest)


def _shared(name: str, usual: float) -> Any:
    """A field that means the same in several algorithms."""
    return hyperparameter(usual, *_RANGES_AND_MEANINGS[name])


@documented
@dataclass(frozen=True)
class PpoHyperparameters(Hyperparameters):
    """The settings of MaskablePPO under its own names, then those of self-play and the policy."""

    learning_rate: float = hyperparameter(0.02, 1e-9, 10, "Decays linearly to a twentieth.")
    n_envs: int = hyperparameter(512, 1, 65_536, "Games that each worker plays at once.")
    n_steps: int = hyperparameter(8, 2, 4096, "Steps of each game in a rollout.")
    batch_size: int = _shared("batch_size", 512)
    n_epochs: int = hyperparameter(1, 1, 100, "Passes over each rollout.")
    gamma: float = hyperparameter(1.0, 0, 1, "Discount factor.")
    gae_lambda: float = hyperparameter(0.6, 0, 1, "Lambda of the advantage estimate.")
    clip_range: float = hyperparameter(0.2, 1e-6, 10, "Clipping range of the probability ratio.")
    ent_coef: float = hyperparameter(0.06, 0, 10, "Weight of the entropy bonus.")
    vf_coef: float = _shared("value_weight", 8.0)
    max_grad_norm: float = hyperparameter(1e9, 1e-6, 1e9, "Gradients are clipped to this norm.")
    decay_share: float = _shared("decay_share", 0.67)
    muon: int = hyperparameter(1, 0, 1, "Step the matrices by Muon (1), or all by Adam (0).")
    weight_decay: float = hyperparameter(0.03, 0, 10, "Weight decay of Muon's matrices.")
    vary_opening: int = hyperparameter(1, 0, 1, "Open with up to --opening moves (1), or all (0).")
    opponent_share: float = hyperparameter(0.0, 0, 1, "In self-play, games against the others.")
    past_share: float = hyperparameter(0.0, 0, 1, "In self-play, games against earlier selves.")
    augment: int = hyperparameter(0, 0, 1, "Learn each sample under a random symmetry (1).")
    critic: int = hyperparameter(0, 0, 1, "Add a critic even to a network with values (1).")
    guidance: float = hyperparameter(50.0, 0, 1e6, "Weight of imitating a critic's best moves.")
    channels: int = _shared("channels", 32)
    blocks: int = _shared("blocks", 2)
    messages: int = _shared("messages", 1)
    ent_boost: float = hyperparameter(1.0, 0, 100, "Multiplies ent_coef at first; decays to 1.")


class NetworkHyperparameters(Hyperparameters):
    """What the code in `training.two_sided` reads. An algorithm may leave the last two fixed."""

    learning_rate: float
    decay_share: float
    momentum: float
    weight_decay: float
    muon_rows: int
    value_weight: float
    games: int
    plies: int
    batch_size: int
    channels: int
    blocks: int
    messages: int
    reuse: float = 1.0
    critic_speed: float = 1.0


@documented
@dataclass(frozen=True)
class KlentHyperparameters(NetworkHyperparameters):
    """The settings of KLENT, its optimisers and the built-in network."""

    learning_rate: float = _shared("learning_rate", 0.01)
    decay_share: float = _shared("decay_share", 0.67)
    momentum: float = _shared("momentum", 0.9)
    weight_decay: float = _shared("weight_decay", 0.03)
    alpha: float = hyperparameter(0.03, 1e-4, 100, "Weight of the entropy bonus.")
    beta: float = hyperparameter(0.3, 0, 100, "Weight of the KL penalty for changing the policy.")
    td_lambda: float = _shared("td_lambda", 0.75)
    value_weight: float = _shared("value_weight", 16.0)
    games: int = _shared("games", 512)
    plies: int = _shared("plies", 8)
    batch_size: int = _shared("batch_size", 512)
    channels: int = _shared("channels", 32)
    blocks: int = _shared("blocks", 2)
    muon_rows: int = _shared("muon_rows", 100_000)
    critic: int = hyperparameter(0, 0, 1, "Add a critic even to a network with action values (1).")
    critic_speed: float = hyperparameter(1.0, 0, 1000, "Multiplies the critic's learning rate.")
    messages: int = _shared("messages", 1)


@documented
@dataclass(frozen=True, kw_only=True)
class AlphaZeroHyperparameters(NetworkHyperparameters):
    """The settings of AlphaZero, its optimisers and the built-in network."""

    simulations: int = hyperparameter(8, 1, MOST_SIMULATIONS, "Search simulations for each move.")
    reuse: float = _shared("reuse", 3.0)
    buffer_size: int = _shared("buffer_size", 16_384)
    symmetries: int = _shared("symmetries", 8)
    td_lambda: float = _shared("td_lambda", 0.7)
    value_weight: float = _shared("value_weight", 4.0)
    games: int = _shared("games", 128)
    plies: int = _shared("plies", 16)
    batch_size: int = _shared("batch_size", 256)
    learning_rate: float = _shared("learning_rate", 0.01)
    decay_share: float = _shared("decay_share", 0.67)
    momentum: float = _shared("momentum", 0.9)
    weight_decay: float = _shared("weight_decay", 0.0)
    muon_rows: int = _shared("muon_rows", 64)
    channels: int = _shared("channels", 32)
    blocks: int = _shared("blocks", 2)
    messages: int = _shared("messages", 1)


@documented
@dataclass(frozen=True, kw_only=True)
class ImitationHyperparameters(NetworkHyperparameters):
    """The settings of imitation, its optimisers and the built-in network."""

    noise: float = hyperparameter(0.2, 0, 1, "Fraction of random moves in the teacher's games.")
    keep: float = hyperparameter(1.0, 0.01, 1, "Fraction of positions learned, sharpest first.")
    reuse: float = _shared("reuse", 2.0)
    buffer_size: int = _shared("buffer_size", 32_768)
    symmetries: int = _shared("symmetries", 8)
    value_weight: float = _shared("value_weight", 2.0)
    games: int = _shared("games", 256)
    plies: int = _shared("plies", 8)
    batch_size: int = _shared("batch_size", 512)
    learning_rate: float = _shared("learning_rate", 0.02)
    decay_share: float = _shared("decay_share", 0.67)
    momentum: float = _shared("momentum", 0.9)
    weight_decay: float = _shared("weight_decay", 0.1)
    muon_rows: int = _shared("muon_rows", 96)
    channels: int = _shared("channels", 32)
    blocks: int = _shared("blocks", 2)
    messages: int = _shared("messages", 1)
