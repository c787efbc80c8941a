"""What an agent thinks of a game, as text that stands beside the terminal board."""

from collections.abc import Sequence

from uttt_env.arrays import Array
from uttt_env.game import Game
from uttt_env.players.agent import Agent, Batch
from uttt_env.players.opinions import checked_opinion
from uttt_env.support.printing import fit_for_stdout

PANEL_COLUMN = 43  # the board is 41 wide, and a panel at most 37
_PANEL_WIDTH = 37
_BARS, _PLAIN_BARS = "▁▂▃▄▅▆▇█", "_.-=+*#"


def opinion_of(agent: Agent, game: Game) -> tuple[Array, float | None]:
    """The agent's 81 probabilities in one game, and its value if it has one."""
    probabilities, values = checked_opinion(agent, Batch.of(game))
    return probabilities[0], None if values is None else float(values[0])


def draw_probabilities(shares: dict[int, float], chosen: int | None = None) -> str:
    """Seventeen lines that match the board's: each legal move's percentage, `chosen` marked."""
    lines = []
    for row in range(9):
        cells = [
            _cell(shares.get(action), action == chosen) for action in range(9 * row, 9 * row + 9)
        ]
        lines += ["|".join("".join(cells[at : at + 3]) for at in (0, 3, 6))]
        lines += ["+".join(["-" * 9] * 3) if row in (2, 5) else "|".join([" " * 9] * 3)]
    return "\n".join(line.rstrip() for line in lines[:-1])


def draw_values(values: Sequence[float], most: int = _PANEL_WIDTH) -> str:
    """A bar for each of the latest values, from -1 at the bottom to +1 at the top."""
    bars = _BARS if fit_for_stdout(_BARS) == _BARS else _PLAIN_BARS
    levels = (round((min(max(value, -1), 1) + 1) / 2 * (len(bars) - 1)) for value in values)
    return "".join(bars[level] for level in levels)[-most:]


def _cell(share: float | None, chosen: bool) -> str:
    if share is None:
        return "  ."
    return f"{'*' * chosen}{min(round(100 * share), 99)}".rjust(3)
