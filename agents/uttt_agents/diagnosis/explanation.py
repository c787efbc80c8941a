"""What an agent thinks of a game, as text beside the board, for `watch --explain` and `analyze`."""

from collections.abc import Sequence

from uttt_agents.diagnosis.themes import describe_loss
from uttt_agents.search.solver import MOST_SOLVABLE_CELLS, Solver
from uttt_env.arrays import Array
from uttt_env.engine.moves import open_cells
from uttt_env.game import Game
from uttt_env.players.agent import Agent, Batch, checked_opinion, with_opinion
from uttt_env.players.wrapper import Wrapper
from uttt_env.render.text import side_by_side
from uttt_env.rules import Player
from uttt_env.support.printing import fit_for_stdout

PANEL_COLUMN = 43  # the board is 41 wide, and a panel at most 37
_PANEL_WIDTH = 37
_BARS, _PLAIN_BARS = "▁▂▃▄▅▆▇█", "_.-=+*#"
_PROOF_NODES = 2_000_000  # about 0.2 s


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


class Explainer(Wrapper):
    """Plays for an agent, one game at a time. Its last thought stays until it thinks again."""

    _asked: Game | None  # the position of the last frame, if the agent was to move in it
    _shares: dict[int, float]
    _values: list[float]
    _chosen: int | None

    def __init__(self, agent: Agent) -> None:
        super().__init__(with_opinion(agent))
        self.name, self._solver = agent.name, Solver()
        self._forget()

    def act(self, batch: Batch) -> Array:
        actions, self._opinion = super().act_with_opinion(batch)
        return actions

    def add_to(self, frame: str, game: Game, seat: Player) -> tuple[str, bool]:
        """The frame with the panel and the last mark, and whether this move earned that mark.

        Where the agent is to move in `game`, it has to have chosen that move already.
        """
        marked = False
        if self._asked and len(game.moves) > len(self._asked.moves):
            self._chosen = game.moves[-1]
            marked = self._judge(self._asked, game)
        self._asked = game if game.to_move == seat and not game.result else None
        if self._asked:
            probabilities, values = self._opinion
            self._shares = {move: probabilities[0, move] for move in game.legal_moves()}
            self._values += [] if values is None else [float(values[0])]
            self._chosen = None
        explained = f"{side_by_side(frame[:-1], self._panel(seat), PANEL_COLUMN)}\n{self._mark}\n"
        if game.result:
            self._forget()
        return explained, marked

    def _panel(self, seat: Player) -> str:
        value = f"Value for {seat}: {self._values[-1]:+.2f}" if self._values else ""
        title = f"{seat}'s probabilities in %" + ("; * played" if self._chosen is not None else "")
        grid = draw_probabilities(self._shares, self._chosen)
        return "\n".join([value, draw_values(self._values), "", title, grid])

    def _judge(self, before: Game, after: Game) -> bool:
        if open_cells(before.state) > MOST_SOLVABLE_CELLS:
            return False
        limit = self._solver.nodes + _PROOF_NODES
        reply = self._solver.value(after.state, nodes=limit)
        best = None if reply in (None, -1) else self._solver.value(before.state, nodes=limit)
        if reply is None or best is None or best <= -reply:
            return False
        loss = describe_loss(best, -reply)
        self._mark = f"!! Move {len(after.moves)}: {before.to_move} {loss} (proven)"
        return True

    def _forget(self) -> None:
        self._asked, self._shares, self._values, self._chosen, self._mark = None, {}, [], None, ""
