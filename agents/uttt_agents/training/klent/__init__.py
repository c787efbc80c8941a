"""`uttt train --algorithm klent`: search-free self-play."""

from dataclasses import dataclass

from uttt_agents.training.algorithm import Algorithm
from uttt_agents.training.hyperparameter import hyperparameter

CHECKPOINT = "checkpoint.npz"


@dataclass(frozen=True)
class KlentHyperparameters:
    """Those of KLENT, its optimisers and the built-in network."""

    learning_rate: float = hyperparameter(
        0.01, 1e-9, 1e9, "Muon's, for matrices; Adam gets 0.3 of it"
    )
    decay_share: float = hyperparameter(0.67, 0, 1, "the last part of the run, in which it falls")
    momentum: float = hyperparameter(0.9, 0, 0.999, "of Muon")
    weight_decay: float = hyperparameter(0.0, 0, 10, "of the matrices")
    alpha: float = hyperparameter(0.03, 1e-4, 100, "the weight of entropy")
    beta: float = hyperparameter(0.3, 0, 100, "the weight of staying near the current policy")
    td_lambda: float = hyperparameter(0.85, 0, 1, "of the lambda-return")
    value_weight: float = hyperparameter(16.0, 0, 1000, "the weight of the action values' loss")
    games: int = hyperparameter(1024, 1, 65_536, "games at once, on each thread")
    plies: int = hyperparameter(8, 1, 256, "moves of each game in a rollout")
    batch_size: int = hyperparameter(1024, 2, 1_000_000, "samples in a minibatch")
    channels: int = hyperparameter(32, 4, 1024, "the built-in network's width")
    blocks: int = hyperparameter(1, 1, 32, "how often it mixes the boards")


KLENT = Algorithm(
    name="klent",
    summary="by self-play",
    learner="uttt_agents.training.klent.learner:KlentLearner",
    files=(CHECKPOINT,),
    checkpoints=(CHECKPOINT,),
    hyperparameters=KlentHyperparameters,
    policies={"cnn": {}},
    network_shape=("channels", "blocks"),
    rehearsal={"games": 4, "plies": 4, "batch_size": 8, "learning_rate": 1e-3},
    needs_action_values=True,
    minutes=1.0,
    evaluation_games=200,
)
