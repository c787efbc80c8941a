"""The algorithms of `uttt train`, and the files that any learner may leave."""

from uttt_agents.storage import snapshots
from uttt_agents.storage.checkpoints import EXPORTED
from uttt_agents.storage.history import HISTORY
from uttt_agents.storage.settings import SETTINGS
from uttt_agents.training import champion
from uttt_agents.training.alphazero import ALPHAZERO
from uttt_agents.training.imitation import IMITATION
from uttt_agents.training.klent import KLENT
from uttt_agents.training.ppo import PPO

ALGORITHMS = {algorithm.name: algorithm for algorithm in (PPO, KLENT, ALPHAZERO, IMITATION)}
DEFAULT_ALGORITHM = PPO.name

PICTURE, KEPT_OPPONENTS, LOGS = "learning-curve.png", "kept-opponents", "tensorboard"
# A new run replaces all of these, so that a folder names one agent.
LEARNERS_FILES = (
    *(name for algorithm in ALGORITHMS.values() for name in algorithm.files),
    *(champion.MODEL, champion.CHECKPOINT, champion.PICTURE),
    *(EXPORTED, SETTINGS, HISTORY, PICTURE),
    rf"{LOGS}/events\.out\.tfevents\..+",
    rf"{KEPT_OPPONENTS}/[0-9]+\.(onnx|zip|npz)",
    snapshots.PATTERN,
)
