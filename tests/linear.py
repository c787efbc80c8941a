"""A linear policy, whose moves are easy to work out beside any library that runs it."""

import numpy as np

from uttt_env import Batch, Games

WEIGHTS = np.random.default_rng(0).normal(size=(6, 9, 9, 81)).astype(np.float32)


def batch():
    return Batch.of(Games(50, random_opening=20, seed=0))


def expected_moves():
    planes, masks = batch().observe()
    return np.where(masks, np.tensordot(planes, WEIGHTS, 3), -np.inf).argmax(axis=1).tolist()
