"""The files of a training run: their names, its snapshots, and the versions that it notes."""

import re
from importlib.metadata import version
from pathlib import Path
from platform import python_version

from uttt_env.support import files

SETTINGS, HISTORY = "settings.json", "progress.csv"
CHECKPOINT, EXPORTED, CHAMPION_MODEL = "checkpoint.npz", "model.onnx", "model.npz"
SB3_MODEL, SB3_BEST, SB3_CHECKPOINT = "model.zip", "best.zip", "checkpoint.zip"
LEARNING_CURVE, STRENGTH_CURVE = "learning-curve.png", "strength.png"
LOGS, KEPT_OPPONENTS, SNAPSHOTS = "tensorboard", "kept-opponents", "snapshots"

# A new run replaces all of these, whichever learner wrote them, so that a folder names one agent.
RUN_FILES = (
    *(SB3_MODEL, SB3_BEST, SB3_CHECKPOINT, CHECKPOINT, CHAMPION_MODEL, EXPORTED),
    *(SETTINGS, HISTORY, LEARNING_CURVE, STRENGTH_CURVE),
    rf"{LOGS}/events\.out\.tfevents\..+",
    rf"{KEPT_OPPONENTS}/[0-9]+\.(onnx|zip|npz)",
    rf"{SNAPSHOTS}/step-[0-9]+\.(onnx|zip|npz)",
)
MOST_SNAPSHOTS = 20


def keep_snapshot(model: Path, steps: int) -> None:
    """Copy the run's model. If there are too many, delete the snapshots closest to others."""
    folder = model.parent / SNAPSHOTS
    files.write_bytes(folder / f"step-{steps}{model.suffix}", model.read_bytes())
    names = (re.fullmatch(f"step-([0-9]+){model.suffix}", path.name) for path in folder.iterdir())
    kept = sorted((int(name[1]), name[0]) for name in names if name)
    while len(kept) > MOST_SNAPSHOTS:
        gaps = {at: kept[at + 1][0] - kept[at - 1][0] for at in range(1, len(kept) - 1)}
        (folder / kept.pop(min(gaps, key=gaps.__getitem__))[1]).unlink()


def versions(*packages: str) -> dict[str, str]:
    names = ("uttt-env", "numpy", "numba", *packages)
    return {"python": python_version()} | {name: version(name) for name in names}
