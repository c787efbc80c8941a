"""Functions on tensors that networks and learners share: boards from planes, moves from logits."""

import torch
from torch import Tensor

from uttt_agents.networks.patterns import CODES
from uttt_env.engine import observe

NEVER = -1e8  # the logit or the value of an illegal move, as in sb3-contrib


def board_patterns(planes: torch.Tensor, by_code: torch.Tensor) -> torch.Tensor:
    """(9, n): each board's pattern, for planes (n, 6, 9, 9) and `patterns.BY_CODE`.

    The codes are summed in integers, because TF32 and bf16 round a float matrix product.
    """
    digits = planes[:, observe.OWN_MARKS] + 2 * planes[:, observe.OTHER_MARKS]
    powers = torch.tensor([3**cell for cell in range(9)], dtype=torch.int32, device=planes.device)
    marks = _sum_by_board(_by_cell(digits) * powers.view(1, 3, 1, 3, 1))
    corners = planes[:, observe.OWN_BOARDS :, ::3, ::3].permute(1, 2, 3, 0).contiguous()
    own, other, drawn = corners.view(3, 9, -1).int().unbind()
    codes = marks + CODES * (drawn + 2 * own + 3 * other)
    return by_code.index_select(0, codes.flatten()).view(9, -1)


def playable_boards(planes: torch.Tensor) -> torch.Tensor:
    """(9, n) bools."""
    return _sum_by_board(_by_cell(planes[:, observe.LEGAL_CELLS])) > 0


def cell_sets(planes: torch.Tensor) -> torch.Tensor:
    """(k, 9, n): the ones in each board as a set of nine bits, for planes (n, k, 9, 9)."""
    bits = torch.tensor([1 << cell for cell in range(9)], dtype=torch.int32, device=planes.device)
    return torch.stack(
        [_sum_by_board(_by_cell(plane) * bits.view(1, 3, 1, 3, 1)) for plane in planes.unbind(1)]
    )


def look_up(table: torch.Tensor, sets: torch.Tensor) -> torch.Tensor:
    """`table[sets]`, by a faster route."""
    return table.index_select(0, sets.flatten()).view(sets.shape)


def mix(weights: torch.Tensor, parts: torch.Tensor) -> torch.Tensor:
    """Weighted sums of boards or lines: (a, b) and (b, n, channels) give (a, n, channels)."""
    return (weights @ parts.flatten(1)).view(weights.shape[0], *parts.shape[1:])


def _by_cell(plane: torch.Tensor) -> torch.Tensor:
    """(board's row, cell's row, board's column, cell's column, n): games last, which sums fast."""
    return plane.flatten(1).T.contiguous().int().view(3, 3, 3, 3, -1)


def _sum_by_board(cells: torch.Tensor) -> torch.Tensor:
    return cells.sum(1, dtype=torch.int32).sum(2, dtype=torch.int32).view(9, -1)


def legal_log_policy(logits: Tensor, legal: Tensor) -> Tensor:
    return torch.where(legal, logits, NEVER).log_softmax(dim=1)


def improved_policy(logits: Tensor, q: Tensor, legal: Tensor, alpha: float, beta: float) -> Tensor:
    """KLENT's: it maximises Q, plus `alpha` times the entropy, less `beta` times the KL change."""
    return torch.where(legal, (q + beta * logits) / (alpha + beta), NEVER).softmax(dim=1)


def sample_actions(policies: Tensor, uniform: Tensor) -> Tensor:
    """(n,), for `uniform` numbers (n, 1) in [0, 1). Several times as fast as `multinomial`."""
    cumulative = policies.cumsum(dim=1)
    return torch.searchsorted(cumulative, (1 - uniform) * cumulative[:, -1:])[:, 0]
