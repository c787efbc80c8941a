"""The sizes and colours of the board as a picture, which its pixels and its SVG share."""

CELL, LINE, GAP = 36, 2, 12
BOARD = 3 * CELL + 2 * LINE
SIDE = 3 * BOARD + 4 * GAP

Colour = tuple[int, int, int]
BACKGROUND, GRID, PAPER = (44, 52, 66), (190, 196, 206), (250, 250, 248)
PLAYABLE, LAST_MOVE = (255, 241, 184), (190, 232, 190)
INKS = {1: (214, 60, 60), 2: (36, 116, 204), 3: (110, 116, 128)}  # X, O, drawn
SHOWING = 0.3  # how much of a closed board shows through the paper over it


def board_corner(board: int) -> tuple[int, int]:
    """Its top and its left."""
    row, column = divmod(board, 3)
    return GAP + row * (BOARD + GAP), GAP + column * (BOARD + GAP)


def cell_corner(board: int, cell: int) -> tuple[int, int]:
    (top, left), (row, column) = board_corner(board), divmod(cell, 3)
    return top + row * (CELL + LINE), left + column * (CELL + LINE)


def cell_colour(playable: bool, just_played: bool) -> Colour:
    if just_played:
        return LAST_MOVE
    return PLAYABLE if playable else PAPER
