"""`uttt train --policy cnn`. Saved models name these classes.

`cnn` shares its weights across the nine boards, each of which enters as 47 of the champion's
features.
"""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from uttt_agents.networks import patterns
from uttt_agents.networks.boards import board_patterns, mix, playable_boards
from uttt_env.engine import observe
from uttt_env.engine.bits import LINES, MEMBERS
from uttt_env.engine.state import ACTION_AT, CELLS

_KEY = 4  # the width of the term that pairs a move's board with the board that it points to


class BoardConvolution(BaseFeaturesExtractor):
    """A 3x3 convolution of stride 3, so one vector a board, then mixing along the lines of boards.

    The output is 81 logits followed by `channels` features for the value. A move's logit adds what
    its own board makes of that cell to what the board that it points to makes of being next.
    """

    pattern_features: torch.Tensor
    by_code: torch.Tensor
    lines: torch.Tensor
    order: torch.Tensor

    def __init__(self, observation_space: spaces.Space[Any], channels: int = 48) -> None:
        super().__init__(observation_space, CELLS + channels)
        constants = {
            "pattern_features": patterns.pattern_features(),
            "by_code": patterns.BY_CODE.astype(np.int64),
            "lines": MEMBERS[LINES].astype(np.float32),
            "order": ACTION_AT.argsort(axis=None),
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)
        self.board = nn.Linear(patterns.BOARD_FEATURES + 1, channels)
        self.place = nn.Parameter(torch.zeros(9, 1, channels))
        self.line = nn.Linear(channels, channels)
        self.whole = nn.Linear(2 * channels, channels)
        self.from_self = nn.Linear(channels, channels)
        self.from_lines = nn.Linear(channels, channels, bias=False)
        self.from_whole = nn.Linear(channels, channels, bias=False)
        self.heads = nn.Linear(channels, 9 + 1 + 2 * _KEY)
        self.summary = nn.Linear(2 * channels, channels)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        # Tensors are (board, game, channel), so that mixing boards is one matrix product.
        planes = observations.reshape(-1, *observe.PLANES)
        features = torch.embedding(self.pattern_features, board_patterns(planes, self.by_code))
        inputs = torch.cat([features, playable_boards(planes)[..., None].to(features)], dim=2)
        boards = (self.board(inputs) + self.place).relu()
        lines = self.line(mix(self.lines, boards)).relu()
        whole = self.whole(torch.cat([boards.mean(0), lines.mean(0)], dim=1)).relu()
        context = mix(self.lines.T, self.from_lines(lines)) + self.from_whole(whole)
        boards = (self.from_self(boards) + context).relu()
        cells, arrival, query, key = self.heads(boards).transpose(0, 1).split([9, 1, _KEY, _KEY], 2)
        logits = cells + arrival.mT + query @ key.mT
        summary = self.summary(torch.cat([boards.mean(0), whole], dim=1)).relu()
        return torch.cat([logits.flatten(1)[:, self.order], summary], dim=1)


class _Split(nn.Module):
    """Replaces SB3's `MlpExtractor`: the features already are the logits and the value's input."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.latent_dim_pi, self.latent_dim_vf = CELLS, features - CELLS

    def forward(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.forward_actor(features), self.forward_critic(features)

    def forward_actor(self, features: torch.Tensor) -> torch.Tensor:
        return features[:, :CELLS]

    def forward_critic(self, features: torch.Tensor) -> torch.Tensor:
        return features[:, CELLS:]


class CnnPolicy(MaskableActorCriticPolicy):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs.setdefault("features_extractor_class", BoardConvolution)
        kwargs.setdefault("ortho_init", False)
        super().__init__(*args, **kwargs)
        self.action_net = nn.Identity()
        rate = self.optimizer.param_groups[0]["lr"]
        self.optimizer = self.optimizer_class(self.parameters(), lr=rate, **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = _Split(self.features_dim)  # type: ignore[assignment]
