"""`uttt train --algorithm ppo`: MaskablePPO, by self-play or against given opponents."""

# Pickles of an earlier release look for this class here.
from uttt_agents.training.hyperparameters import PpoHyperparameters as PpoHyperparameters
