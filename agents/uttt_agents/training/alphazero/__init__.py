"""`uttt train --algorithm alphazero`: self-play with a tree search."""

from dataclasses import dataclass

from uttt_agents.search.guided import MOST_SIMULATIONS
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


@documented
@dataclass(frozen=True, kw_only=True)
class AlphaZeroHyperparameters:
    """The settings of AlphaZero, its optimisers and the built-in network."""

    simulations: int = hyperparameter(8, 1, MOST_SIMULATIONS, "of the search, for each move")
    reuse: float = shared("reuse", 3.0)
    buffer_size: int = shared("buffer_size", 16_384)
    symmetries: int = shared("symmetries", 8)
    td_lambda: float = shared("td_lambda", 0.7)
    value_weight: float = shared("value_weight", 4.0)
    games: int = shared("games", 128)
    plies: int = shared("plies", 16)
    batch_size: int = shared("batch_size", 256)
    learning_rate: float = shared("learning_rate", 0.01)
    decay_share: float = shared("decay_share", 0.67)
    momentum: float = shared("momentum", 0.9)
    weight_decay: float = shared("weight_decay", 0.0)
    muon_rows: int = shared("muon_rows", 64)
    channels: int = shared("channels", 32)
    blocks: int = shared("blocks", 1)
    messages: int = shared("messages", 0)


def _fitted_defaults(run: Circumstances) -> dict[str, float]:
    defaults: dict[str, float] = {}
    if run.flops is not None:
        size = min(batch_size_for(run.flops), 256)
        defaults |= {"games": size // 4, "batch_size": size, "buffer_size": 64 * size}
        defaults |= {"value_weight": 1, "weight_decay": 0.1, "opening": 20}
        if run.flops > SLOW and not run.is_trained:  # its values cannot yet repay a longer search
            defaults |= {"simulations": 2, "games": size // 2, "plies": 8}
            defaults |= {"learning_rate": 0.02, "opening": 40}
    if has_messages(run):
        defaults |= shape_for(run.cpu_minutes)
    if run.is_trained:
        defaults |= {"learning_rate": 0.002, "weight_decay": 0}
    return defaults


ALPHAZERO = Algorithm(
    name="alphazero",
    summary="Self-play with a tree search, as in the paper.",
    learner="uttt_agents.training.network.alphazero:AlphaZeroLearner",
    hyperparameters=AlphaZeroHyperparameters,
    fitted_defaults=_fitted_defaults,
    **COMMON_FIELDS | {"dry_run_limits": COMMON_FIELDS["dry_run_limits"] | {"simulations": 2}},
)
