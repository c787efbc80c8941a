"""The names of the files in a training run's folder."""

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
