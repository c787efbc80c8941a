"""AlphaZero: self-play in which a tree search improves on the network that guides it.

From Silver and others, "A general reinforcement learning algorithm that masters chess, shogi, and
Go through self-play" (Science, 2018), with the root of Danihelka and others (ICLR 2022), which
improves the policy with very few simulations.

The logits learn the search's policy. The values learn a lambda-return over the search's values,
which is less noisy than the game's result. Each position is learned several times from a replay
buffer, each time under a random symmetry.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from uttt_agents.search.guided import Search
from uttt_agents.training.hyperparameters import AlphaZeroHyperparameters
from uttt_agents.training.two_sided.learner import NetworkLearner
from uttt_agents.training.two_sided.samples import Decision, Samples, replayed, rollouts
from uttt_env.games import Games
from uttt_env.players.torch_agent import TorchAgent


class AlphaZeroLearner(NetworkLearner[AlphaZeroHyperparameters]):
    def set_up(self) -> None:
        super().set_up()
        player = TorchAgent(self.trained, self.config.policy)
        self._search = Search(player, self.config.hyperparameters.simulations)
        # The first search compiles its kernels, which should not count towards the run's time.
        self._search.run(Games(1, self.rules, seed=0))

    def minibatches(self, games: Games, rng: np.random.Generator) -> Iterator[Samples]:
        tuning = self.config.hyperparameters

        def decide(_planes: Tensor) -> Decision:
            return Decision(*map(torch.as_tensor, self._search.run(games, explore=True)))

        return replayed(rollouts(games, decide, tuning.plies, tuning.td_lambda, rng), tuning, rng)
