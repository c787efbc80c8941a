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
from torch import Tensor, nn

from uttt_agents.search.guided import Search
from uttt_agents.training.alphazero import AlphaZeroHyperparameters
from uttt_agents.training.learner import Start
from uttt_agents.training.network.learner import NetworkLearner
from uttt_agents.training.network.replay import replayed
from uttt_agents.training.network.samples import Decision, Samples, rollout
from uttt_env.games import Games
from uttt_env.players.torch_agent import TorchAgent


class AlphaZeroLearner(NetworkLearner):
    def __init__(self, start: Start) -> None:
        super().__init__(start)
        self.tuning = AlphaZeroHyperparameters(**self.settings.hyperparameters)
        first_search = Games(1, self.settings.rules, seed=0)  # compiles before the clock starts
        self._search(self.trained).run(first_search)

    def minibatches(
        self, network: nn.Module, games: Games, rng: np.random.Generator
    ) -> Iterator[Samples]:
        tuning, search = self.tuning, self._search(network)

        def decide(_planes: Tensor, _masks: Tensor) -> Decision:
            return Decision(*map(torch.as_tensor, search.run(games, explore=True)))

        def play() -> Samples:
            return rollout(games, decide, tuning.plies, tuning.td_lambda, rng)

        return replayed(play, vars(tuning), rng)

    def _search(self, network: nn.Module) -> Search:
        return Search(TorchAgent(network, self.settings.policy), self.tuning.simulations)
