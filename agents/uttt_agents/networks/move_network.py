"""The built-in network. Checkpoints hold its weights by name and in order, so those stay."""

import numpy as np
import torch
from torch import Tensor, nn

from uttt_agents.networks.boards import (
    add_product,
    board_patterns,
    legal_cells,
    look_up,
    playable_boards,
    product,
    wants_static_shapes,
)
from uttt_agents.networks.mixing import Links, MessageMixing, Mixing
from uttt_agents.networks.patterns import (
    BY_CODE,
    EDGE_KINDS,
    PLACES,
    board_kinds,
    edge_weights,
    marked_patterns,
)
from uttt_agents.networks.relations import RELATIONS, Relations
from uttt_env.arrays import Array
from uttt_env.engine.state import BOARD_OF, CELL_OF, CELLS
from uttt_env.players.network_agent import of_action_values


class MoveNetwork(nn.Module):
    """From planes (n, 6, 9, 9) to logits and action values, each (n, 81).

    A board's features are its marks, how near each side is to winning it, whether that would win
    the game, and what its cells would hand the other side. Boards share their weights, and are
    mixed along the lines that they form; with `messages`, each first hears from the boards that its
    cells lead to, separately for five kinds of cell. Then each move is scored. All eight
    symmetries of a position get the same answer.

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
    edges_of: Tensor | None

    def __init__(self, channels: int = 32, blocks: int = 1, messages: bool = False) -> None:
        super().__init__()
        for name, table in _tables().items():
            self.register_buffer(name, torch.tensor(table), persistent=False)
        edges_of = torch.tensor(edge_weights()).flatten(1) if messages else None
        self.register_buffer("edges_of", edges_of, persistent=False)
        self.kinds, wide = len(board_kinds()[0]), 2 * channels
        if messages:  # a narrow head, because message passing gains more from the same compute
            wide = min(wide, max(64, channels))
        # Muon's steps leave a quarter of ReLU's units dead.
        self.activation = nn.Hardswish() if messages else nn.ReLU(inplace=True)
        self.board = nn.Linear(self.board_features.shape[1], channels, bias=False)
        self.relations = Relations()
        self.from_relations = nn.Linear(RELATIONS, channels, bias=False)
        block = MessageMixing if messages else Mixing
        self.blocks = nn.ModuleList(block(channels, wide, self.activation) for _ in range(blocks))
        self.norm = nn.LayerNorm(channels) if messages else nn.Identity()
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
        patterns, playable = board_patterns(planes, self.by_code), playable_boards(planes)
        boards, links = self._embedded(patterns, playable), self._links(patterns, playable)
        for block in self.blocks:
            boards, whole = block(boards, links)
        boards = self.norm(boards)
        whole = self.activation(self.summary(torch.cat([*links.pooled(boards), whole], dim=1)))

        legal = legal_cells(planes)
        if wants_static_shapes(planes):
            return self._score_all_moves(boards, whole, patterns, legal)
        return self._score_legal_moves(boards, whole, patterns, legal, playable)

    @torch.no_grad()
    def play_by_values(self) -> None:
        """Make the logits rank the moves as the action values do, for a learner of values alone."""
        self.heads.weight[0] = of_action_values(self.heads.weight[1])[0]

    def _embedded(self, patterns: Tensor, playable: Tensor) -> Tensor:
        rows = look_up(self.kind_of, patterns) + self.kinds * playable + self.first_row
        features = self.board_features.index_select(0, rows.flatten())
        relations = self.relations(patterns).flatten(1).T
        boards = product(features, self.board.weight.T)
        boards = add_product(boards, relations, self.from_relations.weight.T)
        embedded: Tensor = self.activation(boards).view(9, -1, self.board.out_features)
        # Under autocast, the residual stream keeps its full precision.
        return embedded.to(features.dtype)

    def _links(self, patterns: Tensor, playable: Tensor) -> Links:
        in_play = (playable / playable.sum(dim=0).clamp(min=1))[..., None].to(self.board_features)
        if self.edges_of is None:
            return Links(in_play, None)
        edges = self.edges_of.index_select(0, patterns.T.flatten())
        return Links(in_play, edges.view(-1, 9 * EDGE_KINDS, 9))

    def _score_all_moves(
        self, boards: Tensor, whole: Tensor, patterns: Tensor, legal: Tensor
    ) -> tuple[Tensor, Tensor]:
        """As (board, cell, game). No shape depends on the data, and no sum's order on chance."""
        cells = torch.arange(9, device=legal.device).view(9, 1)
        marked = self._marked(patterns[:, None], cells, stays_here=cells[:, None] == cells)
        origins = self.from_origin(torch.cat([boards, whole.expand(9, -1, -1)], dim=2))
        hidden = origins[:, None] + self.from_target(boards)
        values = self.position_value(whole)[:, 0].expand(CELLS, -1).flatten()
        logits, q = (
            each.view(3, 3, 3, 3, -1).permute(4, 0, 2, 1, 3).flatten(1) * legal
            for each in self._scores(hidden.flatten(0, 2), marked, values)
        )
        return logits, q

    def _score_legal_moves(
        self, boards: Tensor, whole: Tensor, patterns: Tensor, legal: Tensor, playable: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The same for a CPU, on which scoring the illegal moves would take most of the time."""
        count, moves = legal.shape[0], legal.flatten().nonzero()[:, 0]
        game, action = moves // CELLS, moves % CELLS
        board, cell = look_up(self.board_of, action), look_up(self.cell_of, action)
        origin, target = board * count + game, cell * count + game  # into (board, game)
        marked = self._marked(look_up(patterns.flatten(), origin), cell, stays_here=board == cell)
        # The origin's term is computed once for each playable board, and not for each move.
        boards, (rows, columns) = boards.flatten(0, 1), playable.nonzero().unbind(dim=1)
        context = torch.cat([_take(boards, rows * count + columns), _take(whole, columns)], dim=1)
        ranks = playable.flatten().cumsum(0) - 1
        hidden = _take(self.from_origin(context), look_up(ranks, origin))
        hidden = add_product(hidden, _take(boards, target), self.from_target.weight.T)
        logits, q = self._scores(hidden, marked, look_up(self.position_value(whole)[:, 0], game))
        return _by_action(logits, moves, count), _by_action(q, moves, count)

    def _marked(self, patterns: Tensor, cells: Tensor, stays_here: Tensor) -> Tensor:
        """A row of features for each move: its board once that cell is marked."""
        rows = look_up(self.marked_kind, 9 * patterns + cells) + self.kinds * stays_here
        return self.marked_features.index_select(0, rows.flatten())

    def _scores(self, hidden: Tensor, marked: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and Q. `hidden` has the terms of each move's board, the whole and its target."""
        hidden = self.activation(add_product(hidden, marked, self.from_mark.weight.T))
        heads = self.heads.weight @ self.activation(self.move(hidden)).T
        logits, advantages = heads.to(marked.dtype).unbind()
        return logits, (advantages + values).tanh()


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
