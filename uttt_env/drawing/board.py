"""The seventeen lines of the terminal board, and where each cell sits in them."""

from collections.abc import Callable, Mapping

from uttt_env.arrays import Array
from uttt_env.engine.state import BOARD_OF, CELL_OF, CELLS
from uttt_env.position import board_digits, cell_digits

RULE = "---|---|---"
GAP = "    "
_LARGE = {1: "X X X X X", 2: "OOOO OOOO", 3: "DD D DDD "}  # a closed board's nine cells

# Dresses a piece of text, given its board and, if it is a cell, its action.
Painter = Callable[[str, int, int | None], str]


def draw_board(
    state: Array,
    paint: Painter = lambda text, _board, _action: text,
    labels: Mapping[int, str] | None = None,
) -> str:
    """`labels` puts three characters of one's own in some actions' cells."""
    shown = [f" {paint(text, BOARD_OF[at], at)} " for at, text in enumerate(_symbols(state))]
    for action, label in (labels or {}).items():
        shown[action] = label

    def cells(row: int, board: int) -> str:
        first = 9 * row + 3 * (board % 3)
        return paint("|", board, None).join(shown[first : first + 3])

    lines = []
    for row in range(9):
        boards = range(row // 3 * 3, row // 3 * 3 + 3)
        if row % 3:
            lines.append(GAP.join(paint(RULE, board, None) for board in boards))
        elif row:
            lines.append("")
        lines.append(GAP.join(cells(row, board) for board in boards))
    return "\n".join(line.rstrip() for line in lines)


def _symbols(state: Array) -> list[str]:
    """The character of each action's cell. A closed board shows a large X, O or D."""
    cells, boards = cell_digits(state).tolist(), board_digits(state).tolist()
    return [
        _LARGE[boards[board]][cell] if boards[board] else " XO"[cells[board][cell]]
        for board, cell in zip(BOARD_OF.tolist(), CELL_OF.tolist(), strict=True)
    ]


def place_of(action: int) -> tuple[int, int]:
    """The first of a cell's three characters, and its line."""
    row, column = divmod(action, 9)
    return column // 3 * len(RULE + GAP) + column % 3 * 4, 2 * row


def action_at(x: int, y: int) -> int | None:
    """The cell drawn at character `x` of line `y`, if any."""
    places = enumerate(map(place_of, range(CELLS)))
    return next((action for action, (left, top) in places if top == y and 0 <= x - left < 3), None)
