"""The board as a picture: its sizes and colours, and the SVG that shows a `Game` in a notebook."""

from uttt_env.arrays import Array
from uttt_env.engine.state import ACTION_AT, LAST_MOVE
from uttt_env.position import board_digits, cell_digits

CELL, LINE, GAP = 36, 2, 12
BOARD = 3 * CELL + 2 * LINE
SIDE = 3 * BOARD + 4 * GAP

Colour = tuple[int, int, int]
BACKGROUND, GRID, PAPER = (44, 52, 66), (190, 196, 206), (250, 250, 248)
PLAYABLE, JUST_PLAYED = (255, 241, 184), (190, 232, 190)
INKS = {1: (214, 60, 60), 2: (36, 116, 204), 3: (110, 116, 128)}  # X, O, drawn
SHOWING = 0.3  # how much of a closed board shows through the paper over it
# X, O and D, in a square of 100.
_PATHS = {
    1: "M24 24 76 76M76 24 24 76",
    2: "M21 50a29 29 0 0 0 58 0a29 29 0 0 0-58 0",
    3: "M28 21V79H48a29 29 0 0 0 0-58Z",
}


def board_corner(board: int) -> tuple[int, int]:
    """The board's top and left, in pixels."""
    row, column = divmod(board, 3)
    return GAP + row * (BOARD + GAP), GAP + column * (BOARD + GAP)


def cell_corner(board: int, cell: int) -> tuple[int, int]:
    (top, left), (row, column) = board_corner(board), divmod(cell, 3)
    return top + row * (CELL + LINE), left + column * (CELL + LINE)


def cell_colour(playable: bool, just_played: bool) -> Colour:
    if just_played:
        return JUST_PLAYED
    return PLAYABLE if playable else PAPER


def draw_svg(state: Array, playable_boards: list[int]) -> str:
    cells, boards = cell_digits(state), board_digits(state)
    shapes = [_square((0, 0), SIDE, BACKGROUND)]
    for board in range(9):
        shapes.append(_square(board_corner(board), BOARD, GRID))
        for cell in range(9):
            just_played = ACTION_AT[board, cell] == state[LAST_MOVE]
            colour = cell_colour(board in playable_boards, just_played)
            corner = cell_corner(board, cell)
            shapes.append(_square(corner, CELL, colour))
            shapes.append(_mark(corner, CELL, cells[board, cell]))
        if boards[board]:
            corner = board_corner(board)
            shapes.append(_square(corner, BOARD, PAPER, 1 - SHOWING))
            shapes.append(_mark(corner, BOARD, boards[board]))
    size = f'width="{SIDE}" height="{SIDE}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{"".join(shapes)}</svg>'


def _square(corner: tuple[int, int], side: int, colour: Colour, opacity: float = 1) -> str:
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
        f'fill="none" stroke="rgb{INKS[digit]}" stroke-width="11" stroke-linecap="round"/>'
    )
