"""`uttt train --algorithm klent`: search-free self-play."""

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


@documented
@dataclass(frozen=True)
class KlentHyperparameters:
    """The settings of KLENT, its optimisers and the built-in network."""

    learning_rate: float = shared("learning_rate", 0.01)
    decay_share: float = shared("decay_share", 0.67)
    momentum: float = shared("momentum", 0.9)
    weight_decay: float = shared("weight_decay", 0.0)
    alpha: float = hyperparameter(0.03, 1e-4, 100, "the weight of entropy")
    beta: float = hyperparameter(0.3, 0, 100, "the weight of staying near the current policy")
    td_lambda: float = shared("td_lambda", 0.85)
    value_weight: float = shared("value_weight", 16.0)
    games: int = shared("games", 1024)
    plies: int = shared("plies", 8)
    batch_size: int = shared("batch_size", 1024)
    channels: int = shared("channels", 32)
    blocks: int = shared("blocks", 1)
    muon_rows: int = shared("muon_rows", 100_000)
    critic: int = hyperparameter(0, 0, 1, "1 adds a critic even to a network with action values")
    critic_speed: float = hyperparameter(1.0, 0, 1000, "a critic's learning rate, as a multiple")
    messages: int = shared("messages", 0)


def _fitted_defaults(run: Circumstances) -> dict[str, float]:
    """A user's network knows less than ours, so it takes bolder steps, in more varied games."""
    defaults: dict[str, float] = {}
    has_critic = run.needs_critic
    if run.flops is not None:
        size = batch_size_for(run.flops)
        defaults |= {"games": size, "batch_size": size, "muon_rows": 64, "opening": 40}
        if not has_critic:  # a critic's action values are soon far better than its own
            has_critic = bool(run.given.get("critic", not run.is_trained))
            defaults |= {"critic": int(has_critic)}
        if has_critic:  # which does the valuing, and leaves the network to its policy
            defaults |= {"value_weight": 1, "alpha": 0.025, "beta": 0.1, "td_lambda": 0.8}
        else:
            defaults |= {"value_weight": 64, "alpha": 0.015, "beta": 0.03, "td_lambda": 0.8}
        if run.flops > SLOW:
            defaults |= {"games": size // 2, "weight_decay": 0.3}
        else:
            defaults |= {"learning_rate": 0.02, "weight_decay": 0.1}
    if has_messages(run):
        size = 512 if run.cpu_minutes < 15 else 1024  # a long run has steps to spare
        defaults |= shape_for(run.cpu_minutes) | {"games": size, "batch_size": size}
        defaults |= {"opening": 30, "td_lambda": 0.75, "weight_decay": 0.03}
    if run.is_trained:
        defaults |= {"learning_rate": 0.002, "weight_decay": 0, "alpha": 0.005, "beta": 0.5}
        defaults |= {"critic_speed": 5} if has_critic else {}  # it may have all to learn
    return defaults


KLENT = Algorithm(
    name="klent",
    summary="The most strength from self-play, without search.",
    learner="uttt_agents.training.network.klent:KlentLearner",
    hyperparameters=KlentHyperparameters,
    fitted_defaults=_fitted_defaults,
    needs_values="moves",
    **COMMON_FIELDS,
)
