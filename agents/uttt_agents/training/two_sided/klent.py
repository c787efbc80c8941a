"""KLENT: self-play without search, regularised by KL divergence and entropy.

From Ota and others, "Revisiting Regularized Policy Optimization for Stable and Efficient
Reinforcement Learning in Two-Player Games", ICML 2026 (arXiv 2602.10894).

One network plays both sides, and gives a logit and an action value Q for each move. It plays
from an improved policy, learns its logits towards that policy, and fits the Q of each move that
it played to a lambda-return. Every sample is used once.
"""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from uttt_agents.networks.boards import improved_policy, legal_cells, sample_actions
from uttt_agents.training.hyperparameters import KlentHyperparameters
from uttt_agents.training.two_sided.learner import NetworkLearner
from uttt_agents.training.two_sided.samples import Decision, Samples, rollouts
from uttt_env.games import Games

# On an H100, compiling takes a minute and a half, and then more than doubles the speed.
_MINUTES_WORTH_COMPILING, _STEPS_WORTH_COMPILING = 4, 70_000_000


class KlentLearner(NetworkLearner[KlentHyperparameters]):
    def set_up(self) -> None:
        super().set_up()
        minutes, steps = self.config.minutes or math.inf, self.config.steps or math.inf
        if minutes >= _MINUTES_WORTH_COMPILING and steps >= _STEPS_WORTH_COMPILING:
            self.accelerator.compile()

    def minibatches(self, games: Games, rng: np.random.Generator) -> Iterator[Samples]:
        tuning, device = self.config.hyperparameters, self.config.device
        generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))

        def decide(planes: Tensor) -> Decision:
            uniform = torch.rand(len(planes), 1, generator=generator, device=device)
            return Decision(*self.accelerator.run(self._decide, planes, uniform))

        for samples in rollouts(games, decide, tuning.plies, tuning.td_lambda, rng, device):
            yield from shuffled(samples, tuning.batch_size, generator)

    def _decide(self, planes: Tensor, uniform: Tensor) -> Decision:
        """By the policy that best trades Q against entropy and against change."""
        tuning, legal = self.config.hyperparameters, legal_cells(planes)
        logits, q, *_ = self.accelerator.outputs(planes)
        policies = improved_policy(logits, q, legal, tuning.alpha, tuning.beta)
        values = (policies * torch.where(legal, q, 0)).sum(dim=1)
        return Decision(sample_actions(policies, uniform), policies, values)


def shuffled(samples: Samples, batch_size: int, generator: torch.Generator) -> Iterator[Samples]:
    """Minibatches of one size, and of at least two, because BatchNorm refuses one."""
    total = len(samples.actions)
    count = max(1, min(round(total / batch_size), total // 2))
    order = torch.randperm(total, generator=generator, device=generator.device)
    return map(samples.rows, order[: total - total % count].view(count, -1))
