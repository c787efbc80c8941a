"""Features of each board that depend on the other boards: above all, where its cells lead."""

import numpy as np
import torch
from torch import Tensor, nn

from uttt_agents.networks import patterns
from uttt_agents.networks.boards import look_up
from uttt_agents.networks.patterns import OTHER, OWN
from uttt_env.engine.bits import COMPLETING, FULL, MEMBERS, SINGLES, SIZE

RELATIONS = 18


class Relations(nn.Module):
    """From patterns (9, n) to (RELATIONS, 9, n). It has no weights.

    Cell k leads to board k, so sets of cells and sets of boards, both nine bits, meet in one `&`.
    A first axis of two is the mover and then the opponent.
    """

    facts: Tensor
    singles: Tensor
    completing: Tensor
    size: Tensor
    members: Tensor

    def __init__(self) -> None:
        super().__init__()
        empty = FULL & ~(OWN | OTHER)
        facts = np.zeros((5, patterns.PATTERNS), np.int32)
        facts[:3, : patterns.DRAWN_BOARD] = (
            empty,
            COMPLETING[OWN] & empty,
            COMPLETING[OTHER] & empty,
        )
        facts[3, patterns.OWN_BOARD] = facts[4, patterns.OTHER_BOARD] = 1
        tables = {
            "facts": facts,
            "singles": SINGLES[:, None].astype(np.int32),
            "completing": COMPLETING.astype(np.int32),
            "size": SIZE.astype(np.float32),
            "members": MEMBERS.astype(np.float32),
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table), persistent=False)

    def forward(self, boards: Tensor) -> Tensor:
        facts = self.facts.gather(1, boards.flatten().expand(5, -1)).view(5, 9, -1)
        empty, winning_cells, _ = torch.split(facts, [1, 2, 2])
        # Sets of boards, one for each game.
        sets = (facts.clamp(max=1) * self.singles).sum(dim=1, keepdim=True, dtype=torch.int32)
        still_open, winnable, won = torch.split(sets, [1, 2, 2])
        closed = FULL - still_open
        decisive = look_up(self.completing, won) & still_open
        match_points = decisive & winnable
        # Where each side had better not send the other, and where that loses at once.
        harmless = (still_open - winnable).flip(0)
        fatal = (match_points + closed * match_points.clamp(max=1)).flip(0)

        counted = torch.cat([harmless, fatal, FULL - fatal, closed])
        counts = look_up(self.size, empty & counted)
        harmless_moves, fatal_moves, other_moves, freeing_moves = torch.split(counts, [2, 2, 2, 1])
        is_open = empty.clamp(max=1)
        cornered = is_open * (torch.cat([harmless_moves, other_moves]) == 0)
        safe_wins = torch.cat([winning_cells & harmless, winning_cells & (FULL - fatal)])
        stakes = torch.cat([decisive, match_points]) & self.singles
        flags = torch.cat([cornered, safe_wins, stakes]).clamp(max=1).to(self.size)
        ways_in = (
            self.members.index_select(0, empty.flatten()).view(9, -1, 9).sum(dim=0).T * is_open
        )
        return torch.cat(
            [flags, harmless_moves / 4, fatal_moves / 3, freeing_moves / 3, ways_in / 6]
        )
