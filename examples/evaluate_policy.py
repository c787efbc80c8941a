"""Evaluating a policy of your own: any function of an observation and a mask will do."""

import numpy as np

from uttt_agents import evaluate

SEED = 0
# In every small board: the centre, then the corners, then the edges.
PREFERENCE = np.tile([[2, 1, 2], [1, 3, 1], [2, 1, 2]], (3, 3)).ravel()


def centres_first(observation, mask):
    return np.argmax(PREFERENCE * mask)


print(evaluate(centres_first, "cpu", games=1000, seed=SEED), end="\n\n")
print(evaluate(centres_first, ["random", "line-builder", "mcts:100"], games=200, seed=SEED))
