"""The board as an RGB picture, drawn with NumPy alone."""

import functools

import numpy as np

from uttt_env.arrays import Array
from uttt_env.drawing import picture
from uttt_env.engine.state import ACTION_AT
from uttt_env.game import Game
from uttt_env.position import board_digits, cell_digits


def draw_image(game: Game) -> Array:
    """(384, 384, 3) uint8."""
    image = np.full((picture.SIDE, picture.SIDE, 3), picture.BACKGROUND, np.uint8)
    cells, boards = cell_digits(game.state), board_digits(game.state)
    playable = game.playable_boards()
    for board in range(9):
        area = _square(image, picture.board_corner(board), picture.BOARD)
        area[:] = picture.GRID
        for cell in range(9):
            tile = _square(image, picture.cell_corner(board, cell), picture.CELL)
            tile[:] = picture.cell_colour(
                board in playable, ACTION_AT[board, cell] == game.last_move
            )
            _stamp(tile, cells[board, cell])
        if boards[board]:
            area[:] = picture.SHOWING * area + (1 - picture.SHOWING) * np.array(picture.PAPER)
            _stamp(area, boards[board])
    return image


def _square(image: Array, corner: tuple[int, int], side: int) -> Array:
    top, left = corner
    return image[top : top + side, left : left + side]


def _stamp(area: Array, digit: int) -> None:
    if digit:
        ink = _coverage(int(digit), len(area))[..., None]
        area[:] = area * (1 - ink) + ink * picture.INKS[digit]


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
