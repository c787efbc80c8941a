"""The board as an RGB picture, drawn with NumPy alone."""

import functools

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine.state import ACTION_AT
from uttt_env.game import Game
from uttt_env.position import board_digits, cell_digits

_CELL, _LINE, _GAP = 36, 2, 12
_BOARD = 3 * _CELL + 2 * _LINE
SIDE = 3 * _BOARD + 4 * _GAP

_BACKGROUND, _GRID, _PAPER = (44, 52, 66), (190, 196, 206), (250, 250, 248)
_PLAYABLE, _LAST_MOVE = (255, 241, 184), (190, 232, 190)
_INKS = {1: (214, 60, 60), 2: (36, 116, 204), 3: (110, 116, 128)}  # X, O, drawn


def draw_image(game: Game) -> Array:
    """(384, 384, 3) uint8."""
    image = np.full((SIDE, SIDE, 3), _BACKGROUND, np.uint8)
    cells, boards, playable = (
        cell_digits(game.state),
        board_digits(game.state),
        game.playable_boards(),
    )
    for board in range(9):
        area = _square(image, board, _BOARD, _GAP, margin=_GAP)
        area[:] = _GRID
        for cell in range(9):
            tile = _square(area, cell, _CELL, _LINE)
            tile[:] = _PLAYABLE if board in playable else _PAPER
            if ACTION_AT[board, cell] == game.last_move:
                tile[:] = _LAST_MOVE
            _stamp(tile, cells[board, cell])
        if boards[board]:
            area[:] = 0.3 * area + 0.7 * np.array(_PAPER)
            _stamp(area, boards[board])
    return image


def _square(image: Array, index: int, side: int, gap: int, margin: int = 0) -> Array:
    top, left = (margin + place * (side + gap) for place in divmod(index, 3))
    return image[top : top + side, left : left + side]


def _stamp(area: Array, digit: int) -> None:
    if digit:
        ink = _coverage(int(digit), len(area))[..., None]
        area[:] = area * (1 - ink) + ink * _INKS[digit]


@functools.cache
def _coverage(digit: int, side: int) -> Array:
    """How much of each pixel an X, O or D covers, from its distance to the pen's path."""
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    if digit == 1:
        along = np.minimum((abs(x) + abs(y)) / 2, 0.52)
        distance = np.hypot(abs(x) - along, abs(y) - along)
    elif digit == 2:
        distance = abs(np.hypot(x, y) - 0.58)
    else:
        stem = np.hypot(x + 0.45, np.maximum(abs(y) - 0.58, 0))
        bow = abs(np.hypot(np.maximum(x + 0.05, 0), y) - 0.58)
        distance = np.minimum(stem, np.where(x > -0.45, bow, np.inf))
    return np.asarray(np.clip((0.11 - distance) * side / 2 + 0.5, 0, 1))
