"""`uttt train --algorithm imitation`: learning from a teacher."""

from dataclasses import dataclass

from uttt_agents.training.algorithm import Algorithm, Circumstances
from uttt_agents.training.hyperparameter_fields import documented, hyperparameter
from uttt_agents.training.network_settings import (
    COMMON_FIELDS,
    SLOW,
    batch_size_for,
    has_messages,
    shape_for,
    shared,
)

_TEACHER = "champion:16"
_SYMMETRIC_TEACHERS = "champion:", "mcts:"


@documented
@dataclass(frozen=True, kw_only=True)
class ImitationHyperparameters:
    """The settings of imitation, its optimisers and the built-in network."""

    noise: float = hyperparameter(0.2, 0, 1, "the share of random moves in the teacher's games")
    keep: float = hyperparameter(1.0, 0.01, 1, "the share of positions learned, the clearest first")
    reuse: float = shared("reuse", 2.0)
    buffer_size: int = shared("buffer_size", 32_768)
    symmetries: int = shared("symmetries", 8)
    value_weight: float = shared("value_weight", 2.0)
    games: int = shared("games", 256)
    plies: int = shared("plies", 8)
    batch_size: int = shared("batch_size", 512)
    learning_rate: float = shared("learning_rate", 0.02)
    decay_share: float = shared("decay_share", 0.67)
    momentum: float = shared("momentum", 0.9)
    weight_decay: float = shared("weight_decay", 0.1)
    muon_rows: int = shared("muon_rows", 96)
    channels: int = shared("channels", 32)
    blocks: int = shared("blocks", 1)
    messages: int = shared("messages", 0)


def _fitted_defaults(run: Circumstances) -> dict[str, float]:
    defaults: dict[str, float] = {}
    if not (run.teacher or "").startswith(_SYMMETRIC_TEACHERS):
        defaults |= {"symmetries": 1}  # a turned move of `cpu`, for one, is not what `cpu` plays
    if run.flops and run.flops > SLOW:
        size = batch_size_for(run.flops)
        defaults |= {"batch_size": size, "learning_rate": 0.03}
        if run.teacher == _TEACHER:  # which is known to cost far less than such a network
            defaults |= {"keep": 0.25, "reuse": 3}
    if has_messages(run):
        defaults |= shape_for(run.cpu_minutes)
    if run.is_trained:
        defaults |= {"learning_rate": 0.005, "weight_decay": 0}
    return defaults


IMITATION = Algorithm(
    name="imitation",
    summary="The most strength, if the network may have a teacher.",
    learner="uttt_agents.training.network.imitation:ImitationLearner",
    hyperparameters=ImitationHyperparameters,
    fitted_defaults=_fitted_defaults,
    needs_values="none",
    teacher=_TEACHER,
    **COMMON_FIELDS,
)
