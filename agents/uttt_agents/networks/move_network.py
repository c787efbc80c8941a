"""The built-in network of KLENT. Checkpoints hold its weights by name, so those cannot change."""

import numpy as np
import torch
from torch import Tensor, nn

from uttt_agents.networks.boards import board_patterns, mix
from uttt_agents.networks.features import PLACES, board_kinds, marked_patterns
from uttt_agents.networks.patterns import BY_CODE
from uttt_agents.networks.relations import RELATIONS, Relations
from uttt_env.arrays import Array
from uttt_env.engine.bits import LINES, MEMBERS
from uttt_env.engine.observe import LEGAL_CELLS
from uttt_env.engine.state import BOARD_OF, CELL_OF, CELLS


class MoveNetwork(nn.Module):
    """From planes (n, 6, 9, 9) to logits and action values, each (n, 81).

    Boards share their weights, and are mixed along the lines that they form. Then only the legal
    moves are scored, each from its board, the board that it points to, its board's features with
    that cell marked, and the whole. All eight symmetries of a position get the same answer.

    Tensors are (board, game, channel), so that mixing boards is one matrix product.
    """

    by_code: Tensor
    kind_of: Tensor
    marked_kind: Tensor
    board_features: Tensor
    marked_features: Tensor
    first_row: Tensor
    board_of: Tensor
    cell_of: Tensor

    def __init__(self, channels: int = 32, blocks: int = 1) -> None:
        super().__init__()
        for name, table in _tables().items():
            self.register_buffer(name, torch.tensor(table), persistent=False)
        self.kinds, wide = len(board_kinds()[0]), 2 * channels
        self.board = nn.Linear(self.board_features.shape[1], channels, bias=False)
        self.relations = Relations()
        self.from_relations = nn.Linear(RELATIONS, channels, bias=False)
        self.blocks = nn.ModuleList(_Mixing(channels) for _ in range(blocks))
        self.summary = nn.Linear(2 * channels + wide, wide)
        self.position_value = nn.Linear(wide, 1)
        self.from_origin = nn.Linear(channels + wide, wide)
        self.from_target = nn.Linear(channels, wide, bias=False)
        self.from_mark = nn.Linear(self.marked_features.shape[1], wide, bias=False)
        self.move = nn.Linear(wide, wide)
        self.heads = nn.Linear(wide, 2, bias=False)
        with torch.no_grad():  # so that it starts near a uniform policy and values of 0
            for weights in *self.position_value.parameters(), self.heads.weight:
                weights *= 0.1

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        count = planes.shape[0]
        patterns = board_patterns(planes, self.by_code).flatten()
        # A move is an index into (game, action); its origin and target are into (board, game).
        moves = planes[:, LEGAL_CELLS].bool().flatten().nonzero()[:, 0]
        game, action = moves // CELLS, moves % CELLS
        board, cell = self.board_of.index_select(0, action), self.cell_of.index_select(0, action)
        origin, target = board * count + game, cell * count + game
        playable = torch.zeros_like(patterns).index_fill(0, origin, 1).view(9, count)

        rows = self.kind_of.index_select(0, patterns).view(9, count) + self.kinds * playable
        features = self.board_features.index_select(0, (rows + self.first_row).flatten())
        relations = self.relations(patterns.view(9, count)).flatten(1).T
        boards = self.board(features).addmm_(relations, self.from_relations.weight.T)
        boards = boards.relu_().view(9, count, -1)
        in_play = (playable / playable.sum(dim=0).clamp(min=1))[..., None].to(boards)
        for block in self.blocks:
            boards, whole = block(boards, in_play)
        whole = self.summary(torch.cat([*_pooled(boards, in_play), whole], dim=1)).relu_()

        # Most positions have one playable board, whose moves share this term.
        its_board, its_game = playable.nonzero().unbind(dim=1)
        boards, playable = boards.flatten(0, 1), playable.flatten()
        context = _take(boards, its_board * count + its_game), _take(whole, its_game)
        by_origin = self.from_origin(torch.cat(context, dim=1))
        marked = self.marked_kind.index_select(0, 9 * patterns.index_select(0, origin) + cell)
        mark = self.marked_features.index_select(0, marked + self.kinds * (board == cell))
        hidden = _take(by_origin, (playable.cumsum(0) - 1).index_select(0, origin))
        hidden.addmm_(_take(boards, target), self.from_target.weight.T)
        hidden.addmm_(mark, self.from_mark.weight.T)
        logits, advantages = self.heads.weight @ self.move(hidden.relu_()).relu_().T
        q = (advantages + self.position_value(whole)[:, 0].index_select(0, game)).tanh()
        return _by_action(logits, moves, count), _by_action(q, moves, count)


class _Mixing(nn.Module):
    """Tells each board about the lines through it and about the whole."""

    members: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("members", torch.tensor(MEMBERS[LINES]).float(), persistent=False)
        self.line = nn.Linear(channels, channels // 2)
        self.whole = nn.Linear(2 * channels + channels // 2, 2 * channels)
        self.from_self = nn.Linear(channels, channels, bias=False)
        self.from_lines = nn.Linear(channels // 2, channels, bias=False)
        self.from_whole = nn.Linear(2 * channels, channels)

    def forward(self, boards: Tensor, in_play: Tensor) -> tuple[Tensor, Tensor]:
        lines = self.line(mix(self.members, boards)).relu_()
        whole = self.whole(torch.cat([*_pooled(boards, in_play), lines.sum(0) / 4], dim=1)).relu_()
        change = self.from_lines(mix(self.members.T / 2, lines).flatten(0, 1))
        change.addmm_(boards.flatten(0, 1), self.from_self.weight.T)
        return boards + (change.view(boards.shape) + self.from_whole(whole)).relu_(), whole


def _pooled(boards: Tensor, in_play: Tensor) -> tuple[Tensor, Tensor]:
    return boards.sum(0) / 4, (boards * in_play).sum(0)


def _take(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]`, by the route whose gradient is the fastest on a CPU."""
    return table.gather(0, rows[:, None].expand(-1, table.shape[1]))


def _by_action(values: Tensor, moves: Tensor, count: int) -> Tensor:
    return values.new_zeros(count * CELLS).scatter(0, moves, values).view(count, CELLS)


def _tables() -> dict[str, Array]:
    """Features are looked up whole, with their flags, because joining them would copy them."""
    features, kind_of = board_kinds()

    def with_flags(*flags: float) -> Array:
        return np.hstack([features, np.tile(np.array(flags, np.float32), (len(features), 1))])

    by_place = [with_flags(*place, playable) for place in np.eye(3) for playable in (0, 1)]
    indices = {
        "by_code": BY_CODE,
        "kind_of": kind_of,
        "marked_kind": kind_of[marked_patterns()].flatten(),
        "first_row": 2 * len(features) * PLACES.argmax(axis=1)[:, None],
        "board_of": BOARD_OF,
        "cell_of": CELL_OF,
    }
    return {name: table.astype(np.int64) for name, table in indices.items()} | {
        "board_features": np.vstack(by_place),
        "marked_features": np.vstack([with_flags(stays_here) for stays_here in (0, 1)]),
    }
