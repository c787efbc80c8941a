"""KLENT: self-play without search, regularised by KL divergence and entropy.

From Ota and others, "Revisiting Regularized Policy Optimization for Stable and Efficient
Reinforcement Learning in Two-Player Games", ICML 2026 (arXiv 2602.10894).

One network plays both sides, and gives a logit and an action value Q for each move. It plays
from an improved policy, learns its logits towards that policy, and fits the Q of each move that
it played to a lambda-return. Every sample is used once.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from uttt_agents.networks.boards import improved_policy
from uttt_agents.training.hyperparameters import KlentHyperparameters
from uttt_agents.training.two_sided.learner import NetworkLearner
from uttt_agents.training.two_sided.samples import Decision, Samples, draw, rollout
from uttt_env.games import Games


class KlentLearner(NetworkLearner[KlentHyperparameters]):
    def minibatches(
        self, network: nn.Module, games: Games, rng: np.random.Generator
    ) -> Iterator[Samples]:
        tuning, device = self.config.hyperparameters, self.config.device

        def decide(planes: Tensor, masks: Tensor) -> Decision:
            logits, q, *_ = network(planes.to(device).float())
            policies, values = improve(logits, q, masks.to(device), tuning)
            return Decision(draw(policies, rng), policies, values)

        while True:
            samples = rollout(games, decide, tuning.plies, tuning.td_lambda, rng)
            yield from shuffled(samples, tuning.batch_size, rng)


def improve(
    logits: Tensor, q: Tensor, masks: Tensor, tuning: KlentHyperparameters
) -> tuple[Tensor, Tensor]:
    """The policy that best trades Q against entropy and against change, and its mean Q."""
    policy = improved_policy(logits, q, masks, tuning.alpha, tuning.beta)
    value = (policy * torch.where(masks, q, 0)).sum(dim=1)
    if not value.isfinite().all():
        raise FloatingPointError
    return policy, value


def shuffled(samples: Samples, batch_size: int, rng: np.random.Generator) -> Iterator[Samples]:
    """Each sample once, in minibatches of at least two, because BatchNorm refuses one."""
    order = rng.permutation(len(samples.actions))
    count = min(round(len(order) / batch_size), len(order) // 2)
    return map(samples.rows, np.array_split(order, max(1, count)))
