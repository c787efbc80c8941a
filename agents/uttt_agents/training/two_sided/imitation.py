"""Imitation: a teacher plays both sides, and the network learns its probabilities and values.

The games vary, because their moves are drawn from the teacher's probabilities and some are random.
Each position is learned a few times, which spares the teacher's time.
A teacher without an opinion gives its move all the probability. Without values from the teacher,
the network learns those of the games themselves.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from uttt_agents.networks.boards import legal_cells, sample_actions
from uttt_agents.training.hyperparameters import ImitationHyperparameters
from uttt_agents.training.two_sided.learner import NetworkLearner
from uttt_agents.training.two_sided.samples import Decision, Samples, replayed, rollouts
from uttt_env.engine.state import CELLS
from uttt_env.games import Games
from uttt_env.players.agent import Agent, Batch, Opinion, checked_opinion
from uttt_env.players.torch_agent import TorchAgent

_LAMBDA_WITHOUT_VALUES = 0.9


class ImitationLearner(NetworkLearner[ImitationHyperparameters]):
    @property
    def teacher(self) -> Agent:
        assert self.config.teacher is not None
        return self.agents[self.config.teacher]

    def minibatches(self, games: Games, rng: np.random.Generator) -> Iterator[Samples]:
        tuning = self.config.hyperparameters
        student = TorchAgent(self.trained, self.config.policy)

        def decide(planes: Tensor) -> Decision:
            (probabilities, values), masks = self._lesson(games), legal_cells(planes)
            if values is None:
                values = student.opinion(Batch.of(games)).values
            estimates = np.zeros(len(games)) if values is None else values.clip(-1, 1)
            policies, uniform = torch.as_tensor(probabilities).float(), masks / masks.sum(1, True)
            draws = torch.as_tensor(rng.random((len(games), 1), np.float32))
            actions = sample_actions(policies.lerp(uniform, tuning.noise), draws)
            return Decision(actions, policies, torch.as_tensor(estimates).float())

        td_lambda = _LAMBDA_WITHOUT_VALUES if self._lesson(games[0]).values is None else 0
        played = rollouts(games, decide, tuning.plies, td_lambda, rng)
        return replayed((clearest(each, tuning.keep, rng) for each in played), tuning, rng)

    def _lesson(self, games: Games) -> Opinion:
        if self.teacher.has_opinion:
            return checked_opinion(self.teacher, Batch.of(games))
        return Opinion(np.eye(CELLS)[self.teacher.choose_each(games)])


def clearest(samples: Samples, share: float, rng: np.random.Generator) -> Samples:
    """A fraction of the samples, favouring those in which the teacher's policy is sharpest."""
    if share == 1:
        return samples
    times_uniform = samples.policies * legal_cells(samples.planes).sum(dim=1, keepdim=True)
    divergence = torch.xlogy(samples.policies, times_uniform).sum(dim=1).double().numpy()
    weights = (divergence + 0.01) ** 2
    count = min(max(2, round(share * len(weights))), len(weights))
    return samples.rows(rng.choice(len(weights), count, replace=False, p=weights / weights.sum()))
