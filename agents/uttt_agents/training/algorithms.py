"""The algorithms of `uttt train`. Only their learners import torch."""

from dataclasses import dataclass, replace
from typing import Literal

from uttt_agents.training.hyperparameters import (
    AlphaZeroHyperparameters,
    Hyperparameters,
    ImitationHyperparameters,
    KlentHyperparameters,
    PpoHyperparameters,
)

DEFAULT_ALGORITHM, DEFAULT_TEACHER, SELF = "ppo", "champion:16", "self"
BOARD = "board"  # the built-in network
CLASSIC_POLICIES = "cnn", "mlp"  # PPO's smaller networks


@dataclass(frozen=True, kw_only=True)
class Algorithm:
    """One way to train a policy, with the defaults of its options.

    Attributes:
        learner: "module:Class" of a `PolicyLearner`.
        policies: The names of its built-in networks.
        needs_values: Whether a network needs a value for each move, any value, or none.
        opponents, teacher: If there is no default, the option does not apply.
    """

    summary: str
    learner: str
    hyperparameters: type[Hyperparameters]
    policies: tuple[str, ...] = (BOARD,)
    needs_values: Literal["moves", "any", "none"] = "any"
    steps: int | None = None
    minutes: float | None = 1.0
    opening: int = 4
    opponents: tuple[str, ...] = ()
    teacher: str | None = None


ALGORITHMS = {
    "ppo": Algorithm(
        summary="The default: start here. It trains an SB3 model against itself or others.",
        learner="uttt_agents.training.ppo.learner:PpoLearner",
        hyperparameters=PpoHyperparameters,
        policies=(BOARD, *CLASSIC_POLICIES),
        opening=30,
        opponents=(SELF,),
    ),
    "klent": Algorithm(
        summary="Self-play without search or SB3, about as strong as PPO.",
        learner="uttt_agents.training.two_sided.klent:KlentLearner",
        hyperparameters=KlentHyperparameters,
        needs_values="moves",
        opening=30,
    ),
    "alphazero": Algorithm(
        summary="Self-play with a tree search, as in the paper.",
        learner="uttt_agents.training.two_sided.alphazero:AlphaZeroLearner",
        hyperparameters=AlphaZeroHyperparameters,
    ),
    "imitation": Algorithm(
        summary="The most strength, if the network may have a teacher.",
        learner="uttt_agents.training.two_sided.imitation:ImitationLearner",
        hyperparameters=ImitationHyperparameters,
        needs_values="none",
        teacher=DEFAULT_TEACHER,
    ),
}
_CLASSIC_PPO = replace(
    ALGORITHMS["ppo"], steps=400_000, minutes=None, opening=4, opponents=("cpu", "random")
)


def defaults_for(algorithm: str, policy: str) -> Algorithm:
    is_classic = algorithm == "ppo" and policy in CLASSIC_POLICIES
    return _CLASSIC_PPO if is_classic else ALGORITHMS[algorithm]
