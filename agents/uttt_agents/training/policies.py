"""The convolutional policy of `uttt train`. Saved models name these classes: they cannot move."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from uttt_agents.search import patterns
from uttt_env.engine import observe
from uttt_env.engine.bits import LINES, MEMBERS
from uttt_env.engine.state import ACTION_AT, BOARD_OF, CELL_OF, CELLS

_KEY = 4  # the width of the term that pairs a move's board with the board that it points to


class BoardConvolution(BaseFeaturesExtractor):
    """A 3x3 convolution of stride 3, so one vector a board, then mixing along the lines of boards.

    The output is 81 logits followed by `channels` features for the value. A move's logit adds what
    its own board makes of that cell to what the board that it points to makes of being next.
    """

    pattern_features: torch.Tensor
    by_code: torch.Tensor
    pattern_codes: torch.Tensor
    lines: torch.Tensor
    order: torch.Tensor

    def __init__(self, observation_space: spaces.Space[Any], channels: int = 48) -> None:
        super().__init__(observation_space, CELLS + channels)
        constants = {
            "pattern_features": patterns.pattern_features(),
            "by_code": patterns.BY_CODE.astype(np.int64),
            "pattern_codes": _code_matrix(),
            "lines": MEMBERS[LINES].astype(np.float32),
            "order": ACTION_AT.argsort(axis=None),
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)
        self.board = nn.Linear(patterns.FEATURES + 1, channels)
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
        codes, legal = (self.pattern_codes @ observations.flatten(1).T).chunk(2)
        features = torch.embedding(self.pattern_features, self.by_code[codes.long()])
        inputs = torch.cat([features, legal.clamp(max=1)[..., None]], dim=2)
        boards = (self.board(inputs) + self.place).relu()
        lines = self.line(torch.tensordot(self.lines, boards, 1)).relu()
        whole = self.whole(torch.cat([boards.mean(0), lines.mean(0)], dim=1)).relu()
        context = torch.tensordot(self.lines.T, self.from_lines(lines), 1) + self.from_whole(whole)
        boards = (self.from_self(boards) + context).relu()
        cells, arrival, query, key = self.heads(boards).transpose(0, 1).split([9, 1, _KEY, _KEY], 2)
        logits = cells + arrival.mT + query @ key.mT
        summary = self.summary(torch.cat([boards.mean(0), whole], dim=1)).relu()
        return torch.cat([logits.flatten(1)[:, self.order], summary], dim=1)


def _code_matrix() -> Any:
    """(18, 486): takes an observation to each board's pattern code and count of legal cells."""
    matrix = np.zeros((2, 9, observe.PLANES[0], CELLS), np.float32)
    actions, digits = np.arange(CELLS), 3.0**CELL_OF
    matrix[0, BOARD_OF, observe.OWN_MARKS, actions] = digits
    matrix[0, BOARD_OF, observe.OTHER_MARKS, actions] = 2 * digits
    closed = observe.DRAWN_BOARDS, observe.OWN_BOARDS, observe.OTHER_BOARDS
    for kind, plane in enumerate(closed, 1):
        matrix[0, np.arange(9), plane, ACTION_AT[:, 0]] = kind * patterns.CODES
    matrix[1, BOARD_OF, observe.LEGAL_CELLS, actions] = 1
    return matrix.reshape(18, -1)


class _Split(nn.Module):
    """Stands in for SB3's two hidden stacks: `BoardConvolution` has done their work."""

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
