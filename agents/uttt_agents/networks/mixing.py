"""How `MoveNetwork` mixes its nine boards. Tensors are (board, game, channel)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from uttt_agents.networks.boards import add_product, mix, product
from uttt_agents.networks.patterns import EDGE_KINDS
from uttt_env.engine.bits import LINES, MEMBERS


class Links(NamedTuple):
    """What ties the boards of each position together."""

    in_play: Tensor  # (9, n, 1): each board's share of those in play
    edges: Tensor | None  # (n, 9 * EDGE_KINDS, 9): from a board, by a kind of cell, to a board

    def pooled(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        """All the boards, and those in play, each as (n, channels)."""
        return boards.sum(0) / 4, (boards * self.in_play).sum(0)


class Mixing(nn.Module):
    """Mixes each board with its lines and with a global summary, and returns that summary too."""

    members: Tensor

    def __init__(self, channels: int, wide: int, activation: nn.Module) -> None:
        super().__init__()
        self.register_buffer("members", torch.tensor(MEMBERS[LINES]).float(), persistent=False)
        self.activation = activation
        self.line = nn.Linear(channels, channels // 2)
        self.whole = nn.Linear(2 * channels + channels // 2, wide)
        self.from_self = nn.Linear(channels, channels, bias=False)
        self.from_lines = nn.Linear(channels // 2, channels, bias=False)
        self.from_whole = nn.Linear(wide, channels)

    def forward(self, boards: Tensor, links: Links) -> tuple[Tensor, Tensor]:
        change, whole = self._mixed(boards, links)
        return boards + change, whole

    def _mixed(self, boards: Tensor, links: Links) -> tuple[Tensor, Tensor]:
        # The layer commutes with the sums along lines, which are then taken at half the width.
        lines = self.activation(mix(self.members, boards @ self.line.weight.T) + self.line.bias)
        pooled = torch.cat([*links.pooled(boards), lines.sum(0) / 4], dim=1)
        whole = self.activation(self.whole(pooled))
        change = self.from_lines(mix(self.members.T / 2, lines).flatten(0, 1))
        change = add_product(change, boards.flatten(0, 1), self.from_self.weight.T)
        return self.activation(change.view(boards.shape) + self.from_whole(whole)), whole


class MessageMixing(Mixing):
    """Before mixing, each board gets messages from the boards that its cells lead to."""

    def __init__(self, channels: int, wide: int, activation: nn.Module) -> None:
        super().__init__(channels, wide, activation)
        self.norm = nn.LayerNorm(channels)
        self.say = nn.Linear(channels, channels // 2)
        self.hear = nn.Linear(EDGE_KINDS * (channels // 2), channels, bias=False)

    def forward(self, boards: Tensor, links: Links) -> tuple[Tensor, Tensor]:
        assert links.edges is not None
        normed = self.norm(boards)
        said = self.activation(self.say(normed)).transpose(0, 1).contiguous()  # twice as fast
        by_kind = product(links.edges, said)
        heard = self.hear(by_kind.view(-1, 9, self.hear.in_features)).transpose(0, 1)
        change, whole = self._mixed(normed + heard, links)
        return (boards + heard).add_(change), whole
