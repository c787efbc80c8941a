"""The board as SVG, which is how a `Game` shows in a notebook."""

from uttt_env.arrays import Array
from uttt_env.drawing import look
from uttt_env.engine.state import ACTION_AT, LAST_MOVE
from uttt_env.position import board_digits, cell_digits

# X, O and D, in a square of 100.
_PATHS = {
    1: "M24 24 76 76M76 24 24 76",
    2: "M21 50a29 29 0 0 0 58 0a29 29 0 0 0-58 0",
    3: "M28 21V79H48a29 29 0 0 0 0-58Z",
}


def draw_svg(state: Array, playable_boards: list[int]) -> str:
    cells, boards = cell_digits(state), board_digits(state)
    shapes = [_square((0, 0), look.SIDE, look.BACKGROUND)]
    for board in range(9):
        shapes.append(_square(look.board_corner(board), look.BOARD, look.GRID))
        for cell in range(9):
            just_played = ACTION_AT[board, cell] == state[LAST_MOVE]
            colour = look.cell_colour(board in playable_boards, just_played)
            corner = look.cell_corner(board, cell)
            shapes.append(_square(corner, look.CELL, colour))
            shapes.append(_mark(corner, look.CELL, cells[board, cell]))
        if boards[board]:
            corner = look.board_corner(board)
            shapes.append(_square(corner, look.BOARD, look.PAPER, 1 - look.SHOWING))
            shapes.append(_mark(corner, look.BOARD, boards[board]))
    size = f'width="{look.SIDE}" height="{look.SIDE}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{"".join(shapes)}</svg>'


def _square(corner: tuple[int, int], side: int, colour: look.Colour, opacity: float = 1) -> str:
    top, left = corner
    return (
        f'<rect x="{left}" y="{top}" width="{side}" height="{side}" '
        f'fill="rgb{colour}" opacity="{opacity}"/>'
    )


def _mark(corner: tuple[int, int], side: int, digit: int) -> str:
    if not digit:
        return ""
    top, left = corner
    return (
        f'<path d="{_PATHS[digit]}" transform="translate({left} {top}) scale({side / 100})" '
        f'fill="none" stroke="rgb{look.INKS[digit]}" stroke-width="11" stroke-linecap="round"/>'
    )
