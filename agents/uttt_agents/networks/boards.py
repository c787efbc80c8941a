"""Functions on tensors that networks and learners share: boards from planes, moves from logits."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from uttt_agents.networks.patterns import CODES
from uttt_env.engine import observe

NEVER = -1e8  # the logit or the value of an illegal move, as in sb3-contrib


def board_patterns(planes: torch.Tensor, by_code: torch.Tensor) -> torch.Tensor:
    """(9, n): each board's pattern, for planes (n, 6, 9, 9) and `patterns.BY_CODE`.

    The codes are summed in integers, because TF32 and bf16 round a float matrix product.
    """
    digits = torch.add(planes[:, observe.OWN_MARKS], planes[:, observe.OTHER_MARKS], alpha=2)
    marks = _sum_by_board(_by_cell(digits) * _powers(3, planes))
    corners = planes[:, observe.OWN_BOARDS :, ::3, ::3].permute(1, 2, 3, 0).contiguous()
    own, other, drawn = corners.view(3, 9, -1).int().unbind()
    codes = marks + CODES * (drawn + 2 * own + 3 * other)
    return by_code.index_select(0, codes.flatten()).view(9, -1)


def playable_boards(planes: torch.Tensor) -> torch.Tensor:
    """(9, n) of 0 and 1. Summing the rows first leaves a third as much to transpose."""
    by_column = planes[:, observe.LEGAL_CELLS].reshape(-1, 3, 3, 9).sum(dim=2).flatten(1)
    return by_column.T.contiguous().view(9, 3, -1).sum(dim=1).sign().long()


def cell_sets(planes: torch.Tensor) -> torch.Tensor:
    """(k, 9, n): the ones in each board as a set of nine bits, for planes (n, k, 9, 9)."""
    bits = _powers(2, planes)
    return torch.stack([_sum_by_board(_by_cell(plane) * bits) for plane in planes.unbind(1)])


def look_up(table: torch.Tensor, sets: torch.Tensor) -> torch.Tensor:
    """`table[sets]`, by a faster route."""
    return table.index_select(0, sets.flatten()).view(sets.shape)


def mix(weights: torch.Tensor, parts: torch.Tensor) -> torch.Tensor:
    """Weighted sums of boards or lines: (a, b) and (b, n, channels) give (a, n, channels)."""
    return (weights @ parts.flatten(1)).view(weights.shape[0], *parts.shape[1:])


def wants_static_shapes(tensor: Tensor) -> bool:
    """On a GPU and under `torch.compile`, but not for ONNX, which mostly runs on a CPU."""
    is_fast_path = not tensor.is_cpu or torch.compiler.is_compiling()
    return is_fast_path and not torch.onnx.is_in_onnx_export()


def product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`. Tensor cores need the inner size padded to a multiple of eight."""
    if wants_static_shapes(left) and (missing := -left.shape[-1] % 8):
        left, right = pad(left, (0, missing)), pad(right, (0, 0, 0, missing))
    return left @ right


def add_product(total: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """`total + left @ right`. In place is faster on a CPU, but is not autocast."""
    if wants_static_shapes(total) or total.dtype != right.dtype:
        return total + product(left, right)
    return total.addmm_(left, right)


def _powers(base: int, like: Tensor) -> Tensor:
    """One for each cell, to go with `_by_cell`. A CUDA graph could not copy them from a list."""
    exponents = torch.arange(9, dtype=torch.int32, device=like.device)
    return torch.pow(base, exponents).view(1, 3, 1, 3, 1)


def _by_cell(plane: torch.Tensor) -> torch.Tensor:
    """(board's row, cell's row, board's column, cell's column, n): games last, which sums fast."""
    return plane.flatten(1).T.contiguous().int().view(3, 3, 3, 3, -1)


def _sum_by_board(cells: torch.Tensor) -> torch.Tensor:
    return cells.sum(1, dtype=torch.int32).sum(2, dtype=torch.int32).view(9, -1)


def legal_cells(planes: Tensor, action_masks: Any = None) -> Tensor:
    """(n, 81) bools. The caller's masks can only rule out more moves."""
    legal = planes[:, observe.LEGAL_CELLS].bool().flatten(1)
    if action_masks is None:
        return legal
    return legal & torch.as_tensor(action_masks, device=legal.device).bool().reshape(legal.shape)


def legal_log_policy(logits: Tensor, legal: Tensor) -> Tensor:
    return torch.where(legal, logits, NEVER).log_softmax(dim=1)


def improved_policy(logits: Tensor, q: Tensor, legal: Tensor, alpha: float, beta: float) -> Tensor:
    """KLENT's: it maximises Q, plus `alpha` times the entropy, less `beta` times the KL change."""
    return torch.where(legal, (q + beta * logits) / (alpha + beta), NEVER).softmax(dim=1)


def sample_actions(policies: Tensor, uniform: Tensor) -> Tensor:
    """(n,), for `uniform` numbers (n, 1) from 0 to 1. Several times as fast as `multinomial`.

    A policy that is not finite gets 81, which is no action.
    """
    # In integers, because a GPU's float sums need not rise, and could land on an illegal move.
    cumulative = (policies.nan_to_num(0) * 2**30).int().cumsum(dim=1)
    thresholds = (uniform * 2**24).long().clamp(max=2**24 - 1) * cumulative[:, -1:] >> 24
    return torch.searchsorted(cumulative, thresholds, right=True)[:, 0]
