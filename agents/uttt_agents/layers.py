"""Torch modules to build your own network from."""

import os

import numpy as np
import torch
from torch import Tensor, nn

from uttt_agents.loading.stored_weights import StoredWeights
from uttt_agents.networks.boards import cell_sets, look_up
from uttt_agents.networks.move_network import MoveNetwork
from uttt_env.arrays import Array
from uttt_env.engine import observe
from uttt_env.engine.bits import COMPLETING, FULL, LINES, MEMBERS, SINGLES, SIZE
from uttt_env.support import checks

_MARKS = slice(observe.OWN_MARKS, observe.OTHER_MARKS + 1)
_CLOSED_BOARDS = slice(observe.OWN_BOARDS, observe.DRAWN_BOARDS + 1)


class BoardNetwork(MoveNetwork):
    """The built-in network: from planes (n, 6, 9, 9) to logits and action values, each (n, 81).

    Both are 0 for an illegal move. All eight symmetries of a position get the same answer.

    Args:
        channels, blocks: Its width and its depth.
        messages: Whether to pass messages between boards, along the cells that lead to them.
    """

    def __init__(self, channels: int = 32, blocks: int = 2, messages: bool = True) -> None:
        channels = checks.integer("channels", channels, 4, 1024)
        super().__init__(channels, checks.integer("blocks", blocks, 1, 32), bool(messages))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "BoardNetwork":
        """With the size and the weights in a `.pt` file, a run's folder, a snapshot or a `.zip`."""
        return StoredWeights.read(path).board_network(cls)


class Tactics(nn.Module):
    """Adds what the rules imply to an observation: (n, 6, 9, 9) to (n, 25, 9, 9), those six first.

    It has no weights, and goes in front of a network: `Sequential(Tactics(), Net(Tactics.planes))`.

    The planes never change. Of two, the first is the mover's and the second the opponent's, as if
    it were to move. They cover every open board, whether or not one may play there now.

    They know only wins by three in a row. Under `super` they miss a board that goes to whoever
    fills it, a game that such a board decides, and a game won by the last move. Under `codingame`
    they miss a game won by the count of boards. They are 1 on:

        6, 7    empty cells that win their board
        8, 9    those that make two in a line whose third cell is empty
        10, 11  those that make two such lines
        12, 13  all cells of a board that would win the game
        14, 15  all cells of a board that would make two in a line of boards whose third is open
        16, 17  empty cells after which the other side can at once win a board
        18, 19  those after which it can at once win the game
        20      those that win the game
        21      those that lead to a closed board, and so give a free move
        22      those after which the opponent can at once win a board of plane 15
        23      those that lead to a board whose every empty cell now gives the mover a board or a
                free move
        24      those that lead to a board whose every empty cell now lets the mover win the game

    >>> import torch
    >>> from uttt_agents.layers import Tactics
    >>> Tactics()(torch.zeros(2, 6, 9, 9)).shape
    torch.Size([2, 25, 9, 9])
    """

    planes = 25

    # Inside, a tensor is (side, board, game), with the mover first, and holds sets of nine bits.
    # Cell k leads to board k, so a set of cells and a set of boards meet in one `&`.
    singles: Tensor
    completing: Tensor
    only_member: Tensor
    ternary: Tensor
    threatening: Tensor
    forking: Tensor
    triples: Tensor
    columns: Tensor
    members: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name, table in _tables().items():
            self.register_buffer(name, torch.tensor(table, dtype=torch.int32), persistent=False)
        self.register_buffer("members", torch.tensor(MEMBERS).float(), persistent=False)

    def forward(self, planes: Tensor) -> Tensor:
        """The six planes of the observation, and then the 19 that they imply."""
        if planes.dim() != 4 or planes.shape[1] != observe.PLANES[0]:
            raise TypeError(f"Tactics takes planes (n, 6, 9, 9), not {tuple(planes.shape)}")
        return torch.cat([planes, self._drawn(self._facts(planes)).to(planes.dtype)], dim=1)

    def _facts(self, planes: Tensor) -> Tensor:
        """(19, 9, n): each new plane's cells in each board."""
        # The comparisons let any numbers through, as when a network is tried on `torch.randn`.
        marks = cell_sets(planes[:, _MARKS] > 0.5)
        marks = marks & ~marks.flip(0)
        closures = (planes[:, _CLOSED_BOARDS, ::3, ::3] > 0.5).flatten(2).permute(1, 2, 0)
        own, other, drawn = self._boards_with(closures.int()).chunk(3)
        closed, won = own | other | drawn, torch.cat([own, other])
        still_open = FULL - closed
        empty = self._whole(still_open) & ~(marks[:1] | marks[1:])

        # What a mark does in its own board, and what winning that board does in the game.
        wins = look_up(self.completing, marks) & empty
        code = self._code(marks, marks.flip(0))
        threats = look_up(self.threatening, code) & empty
        forks = look_up(self.forking, code) & empty
        decisive = look_up(self.completing, won) & still_open
        promising = look_up(self.threatening, self._code(won, closed & ~won)) & still_open
        wins_game = wins & self._whole(decisive)

        # Where it sends the opponent. A mark may close its own board, or block the win there.
        closes = wins | look_up(self.only_member, empty)
        frees = empty & (closed | (self.singles & closes))
        leaves_a_win = empty & ~(closes | look_up(self.only_member, wins.flip(0)))
        winnable = self._boards_with(wins)

        def hands_over(boards: Tensor) -> Tensor:
            """The cells after which the opponent can at once win one of its `boards`."""
            theirs = (winnable & boards).flip(0)
            elsewhere, here = theirs & ~self.singles, leaves_a_win & self._whole(theirs)
            anywhere = here | FULL * elsewhere.clamp(max=1)
            return ((empty & elsewhere) | (self.singles & here) | (frees & anywhere)) & ~wins_game

        gives, loses = hands_over(still_open), hands_over(decisive)
        bad_replies = torch.cat([(gives | frees)[1:], loses[1:]])
        traps = empty & still_open & ~self._boards_with(empty & ~bad_replies)
        for_both = [wins, threats, forks, self._whole(decisive), self._whole(promising)]
        for_the_mover = [wins_game[:1], frees[:1], hands_over(promising)[:1], traps]
        return torch.cat([*for_both, gives, loses, *for_the_mover])

    def _drawn(self, sets: Tensor) -> Tensor:
        """The sets as planes (n, count, 9, 9). Looking up whole grid rows is the fastest way."""
        count = sets.shape[0]
        # (row within the board, plane and row of boards, column of boards, game)
        triples = self.triples.index_select(1, sets.flatten()).view(3, 3 * count, 3, -1)
        rows = (triples * self.columns).sum(dim=2, dtype=torch.int32).permute(2, 1, 0)
        return self.members.index_select(0, rows.flatten()).view(-1, count, 9, 9)

    def _boards_with(self, cells: Tensor) -> Tensor:
        """The set of the boards that hold any of `cells`."""
        return (cells.clamp(max=1) * self.singles).sum(dim=1, keepdim=True, dtype=torch.int32)

    def _whole(self, boards: Tensor) -> Tensor:
        """All nine cells of each of `boards`."""
        return FULL * (boards & self.singles).clamp(max=1)

    def _code(self, own: Tensor, blocked: Tensor) -> Tensor:
        return look_up(self.ternary, own) + 2 * look_up(self.ternary, blocked)


def _tables() -> dict[str, Array]:
    sets, powers = np.arange(FULL + 1), 3 ** np.arange(9)
    digits = np.arange(3**9)[:, None] // powers % 3
    own, blocked = ((digits == digit) @ SINGLES for digit in (1, 2))
    begun = (SIZE[own[:, None] & LINES] == 1) & ((blocked[:, None] & LINES) == 0)
    begun_through = begun @ MEMBERS[LINES]
    shifts = np.array([[0], [3], [6]])
    return {
        "singles": SINGLES[:, None],
        "completing": COMPLETING,
        "only_member": np.where(SIZE == 1, sets, 0),
        "ternary": MEMBERS @ powers,
        "threatening": (begun_through > 0) @ SINGLES,
        "forking": (begun_through > 1) @ SINGLES,
        "triples": (sets >> shifts) & 0b111,  # a board's three rows
        "columns": 1 << shifts,
    }
