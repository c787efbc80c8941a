"""`uttt selfplay`: search-guided self-play, which makes the weights of a champion."""

MODEL, CHECKPOINT, PICTURE = "model.npz", "checkpoint.npz", "strength.png"
