"""`uttt train --algorithm ppo`: MaskablePPO against given opponents."""

from dataclasses import dataclass

from uttt_agents.training.algorithm import Algorithm, Circumstances
from uttt_agents.training.hyperparameter_fields import documented, hyperparameter
from uttt_agents.training.network_settings import SLOW, batch_size_for

MODEL, BEST, CHECKPOINT = "model.zip", "best.zip", "checkpoint.zip"


@documented
@dataclass(frozen=True)
class PpoHyperparameters:
    """The settings of MaskablePPO, under its own names."""

    learning_rate: float = hyperparameter(3e-3, 1e-9, 10, "falls to a twentieth; 0.002 for mlp")
    n_envs: int = hyperparameter(512, 1, 65_536, "games at once")
    n_steps: int = hyperparameter(16, 2, 4096, "steps of each game in a rollout")
    batch_size: int = hyperparameter(1024, 2, 1_000_000, "samples in a minibatch")
    n_epochs: int = hyperparameter(2, 1, 100, "passes over a rollout")
    gamma: float = hyperparameter(1.0, 0, 1, "the discount")
    gae_lambda: float = hyperparameter(0.8, 0, 1, "of the advantage estimate")
    clip_range: float = hyperparameter(0.2, 1e-6, 10, "of the probability ratio")
    ent_coef: float = hyperparameter(0.01, 0, 10, "the weight of the entropy bonus")
    vf_coef: float = hyperparameter(0.5, 0, 1000, "the weight of the value loss")
    max_grad_norm: float = hyperparameter(0.5, 1e-6, 1e9, "gradients are clipped to it")


def _fitted_defaults(run: Circumstances) -> dict[str, float]:
    defaults: dict[str, float] = {}
    if run.flops and run.flops > SLOW:
        size = batch_size_for(run.flops)
        defaults |= {"n_envs": size // 2, "batch_size": size}
    if run.is_trained:
        defaults["learning_rate"] = 1e-4
    return defaults


PPO = Algorithm(
    name="ppo",
    summary="An SB3 model, or opponents of your choice.",
    learner="uttt_agents.training.ppo.learner:PpoLearner",
    files=(MODEL, BEST, CHECKPOINT),
    checkpoints=(MODEL, CHECKPOINT),
    hyperparameters=PpoHyperparameters,
    policies={"mlp": {"learning_rate": 2e-3}, "cnn": {}},
    dry_run_limits={
        "n_envs": 4,
        "n_steps": 4,
        "batch_size": 8,
        "n_epochs": 1,
        "learning_rate": 1e-3,
    },
    fitted_defaults=_fitted_defaults,
    steps=400_000,
    opponents=("cpu", "random"),
    evaluation_games=400,
)
