"""`watch --explain`: the opinion behind each of an agent's moves, beside the board."""

from uttt_agents.diagnosis.explanation import PANEL_COLUMN, draw_probabilities, draw_values
from uttt_agents.diagnosis.themes import describe_loss
from uttt_agents.search.solver import MOST_SOLVABLE_CELLS, Solver
from uttt_env.arrays import Array
from uttt_env.engine.moves import open_cells
from uttt_env.game import Game
from uttt_env.players.agent import Agent, Batch
from uttt_env.players.opinions import with_opinion
from uttt_env.players.wrapper import Wrapper
from uttt_env.render.text import side_by_side
from uttt_env.rules import Player

_PROOF_NODES = 2_000_000  # about 0.2 s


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
