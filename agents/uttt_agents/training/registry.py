"""The algorithms of `uttt train`, and the files that any learner may leave."""

from uttt_agents import runs
from uttt_agents.checkpoints import EXPORTED
from uttt_agents.training import champion, snapshots
from uttt_agents.training.alphazero import ALPHAZERO
from uttt_agents.training.imitation import IMITATION
from uttt_agents.training.klent import KLENT
from uttt_agents.training.ppo import PPO

ALGORITHMS = {algorithm.name: algorithm for algorithm in (PPO, KLENT, ALPHAZERO, IMITATION)}
DEFAULT_ALGORITHM = PPO.name

PICTURE, KEPT_OPPONENTS = "learning-curve.png", "kept-opponents"
# A new run replaces all of these, so that a folder names one agent.
LEARNERS_FILES = (
    *(name for algorithm in ALGORITHMS.values() for name in algorithm.files),
    *(champion.MODEL, champion.CHECKPOINT, champion.PICTURE),
    *(EXPORTED, runs.SETTINGS, runs.HISTORY, PICTURE),
    rf"{runs.LOGS}/events\.out\.tfevents\..+",
    rf"{KEPT_OPPONENTS}/[0-9]+\.(onnx|zip|npz)",
    snapshots.PATTERN,
)
