"""Telling a trained module from a new one, so that a run does not begin by undoing its training."""

import math

import numpy as np
from torch import Tensor, nn

from uttt_agents.evaluation.exam_file import exam_positions
from uttt_env.games import Games
from uttt_env.players.agent import Batch
from uttt_env.players.torch_agent import TorchAgent

_NORMS = nn.BatchNorm1d, nn.BatchNorm2d, nn.GroupNorm, nn.LayerNorm, nn.RMSNorm
_ONE_QUESTION_IN = 5
_LEAST_GAIN = 0.05  # new networks stay within 0.02 of chance; a minute of training gains 0.1 to 0.5


def seems_trained(network: nn.Module) -> bool:
    """Checks the weights first, and then the play, since a custom initialisation hides training."""
    return any(map(_has_left_its_start, network.modules())) or _gain(network) > _LEAST_GAIN


def _has_left_its_start(layer: nn.Module) -> bool:
    """A new norm's scale is constant. A new bias is constant, or within torch's default bound."""
    if isinstance(layer, _NORMS):
        return _varies(layer.weight)
    if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d) and _varies(layer.bias):
        assert layer.bias is not None
        return bool(layer.bias.abs().max() > 1.001 / math.sqrt(layer.weight[0].numel()))
    return False


def _varies(weights: Tensor | None) -> bool:
    if weights is None or nn.parameter.is_lazy(weights):
        return False
    return bool(weights.min() < weights.max())


def _gain(network: nn.Module) -> float:
    """How much more probability it gives to the exam's best moves than random play does."""
    games, values = zip(*exam_positions()[::_ONE_QUESTION_IN], strict=True)
    probabilities = TorchAgent(network).opinion(Batch.of(Games.of(games, seed=0))).probabilities
    gains = []
    for policy, by_move in zip(probabilities, values, strict=True):
        best = [move for move, value in by_move.items() if value == max(by_move.values())]
        gains.append(policy[best].sum() - len(best) / len(by_move))
    return float(np.mean(gains))
