"""What the analyst finds in a position or a game, and how that is shown."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from uttt_agents.diagnosis.explanation import PANEL_COLUMN, draw_probabilities, draw_values
from uttt_agents.diagnosis.themes import OUTCOMES, SIGNS, describe_loss
from uttt_agents.reporting.reports import Block, Report, Table, Verbatim
from uttt_env.drawing.board import draw_board
from uttt_env.engine.state import BOARD_OF, CELL_OF
from uttt_env.game import Game
from uttt_env.render.text import describe_move, describe_turn, side_by_side
from uttt_env.rules import Player
from uttt_env.support.printing import counted


class Verdict(NamedTuple):
    """A move's `value` for the mover, from -1 to 1, and whether that is `proven`."""

    value: float
    proven: bool

    def label(self) -> str:
        """Three characters for a cell of the board: W, = or L if proven, else -99 to +99."""
        return f" {SIGNS[round(self.value)]} " if self.proven else f"{round(99 * self.value):+3}"


class View(NamedTuple):
    """What an `agent` thinks of a position: its legal moves' `probabilities`, and any `value`."""

    agent: str
    probabilities: dict[int, float]
    value: float | None


@dataclass(frozen=True)
class Analysis(Report):
    """The value of a position and of its moves, for the side to move.

    Attributes:
        move: The best action, or None if the game is over.
        value: From -1 to 1; `proven` says whether it is exact.
        line: The best moves of both sides from here.
        moves: Every legal move.
        game: The position.
        view: What an agent thinks of it, if one was given.
    """

    move: int | None
    value: float
    proven: bool
    line: list[int]
    moves: dict[int, Verdict]
    game: Game | None = field(default=None, compare=False, repr=False)
    view: View | None = None

    def to_json(self) -> dict[str, Any]:
        moves = [{"move": move, **verdict._asdict()} for move, verdict in self.moves.items()]
        fields = {key: getattr(self, key) for key in ("move", "value", "proven", "line")}
        if self.game:
            fields |= {"position": self.game.position(), "rules": str(self.game.rules)}
        if self.view:
            fields["agent"] = {"name": self.view.agent, "value": self.view.value}
            for each in moves:
                each["probability"] = self.view.probabilities[each["move"]]
        return fields | {"moves": moves}

    def _blocks(self, played: int | None = None) -> list[Block]:
        blocks = self._board(self.game, played) if self.game else []
        if self.move is None:
            return blocks
        verdict = f"a proven {OUTCOMES[round(self.value)]}" if self.proven else "not proven"
        mover = self.game.to_move if self.game else "the mover"
        blocks += [
            "",
            f"Values are for {mover}, from -99 to +99; W, = and L are proven.",
            f"Best move: {describe_move(self.move)}",
            f"Value: {self.value:+.2f}, {verdict}",
            f"Best line (actions): {' '.join(map(str, self.line))}",
        ]
        if self.view and self.view.value is not None:
            blocks.append(f"Value by {self.view.agent}: {self.view.value:+.2f}")
        return blocks

    def _notebook_blocks(self) -> list[Block]:
        shares = self.view.probabilities if self.view else {}
        ranked = sorted(self.moves.items(), key=lambda entry: -entry[1].value)
        rows = [
            [describe_move(move), f"{value:+.2f}", "yes" if proven else "no"]
            + ([f"{shares[move]:.2f}"] if shares else [])
            for move, (value, proven) in ranked
        ]
        headings = ["move", "value", "proven", *(["probability"] if shares else [])]
        return [*self._blocks(), *([Table(headings, rows)] if rows else [])]

    def _board(self, game: Game, played: int | None) -> list[Block]:
        labels = {move: verdict.label() for move, verdict in self.moves.items()}
        board = f"\n{draw_board(game.state, labels=labels)}"
        if self.view:
            title = "the agent's probabilities in %" if played is None else "its %; * was played"
            panel = f"{title}\n{draw_probabilities(self.view.probabilities, played)}"
            board = side_by_side(board, panel, PANEL_COLUMN)
        return [f"{describe_turn(game)} ({game.rules} rules)", Verbatim(board)]


@dataclass(frozen=True)
class Mistake:
    """A move that lost value.

    Attributes:
        number, player: Which move of the game it was, from 1, and whose.
        move, better: The action played, and the best one.
        before, after: The player's value, from -1 to 1.
        proven: Whether it threw away a win or a draw for certain.
        themes: Its kinds, as the exam names them.
    """

    number: int
    player: Player
    move: int
    better: int
    before: float
    after: float
    proven: bool
    themes: Sequence[str] = ()

    @property
    def cost(self) -> str:
        """What it lost, in words."""
        if self.proven:
            return describe_loss(self.before, self.after)
        return f"looks bad ({self.before:+.2f} to {self.after:+.2f}, not proven)"


@dataclass(frozen=True)
class Review(Report):
    """A game's `mistakes`, the names of its `players`, and the analysis of its `last` position.

    Attributes:
        views: With an agent, the positions of the worst mistakes, with its view of them.
        agent_values: With an agent that has values, those of each position, for X.
    """

    last: Analysis
    mistakes: list[Mistake]
    players: dict[Player, str]
    views: list[Analysis]
    agent_values: list[float]

    def to_json(self) -> dict[str, Any]:
        fields = self.last.to_json() | {"mistakes": [asdict(each) for each in self.mistakes]}
        views = [view.to_json() for view in self.views]
        return fields | {"views": views, "agent_values": self.agent_values}

    def _blocks(self) -> list[Block]:
        assert self.last.game
        blocks, moves = [*self.last._blocks(), ""], self.last.game.moves
        for view in self.views:
            assert view.game
            ply = len(view.game.moves)
            blocks += [f"Before move {ply + 1}:", *view._blocks(moves[ply]), ""]
        if self.agent_values:
            blocks += [f"The agent's value for X: {draw_values(self.agent_values, len(moves))}"]
        if self.mistakes:
            rows = [
                (m.number, m.player, _place(m.move), _place(m.better), m.cost)
                for m in self.mistakes
            ]
            blocks += [Table(("move", "by", "board: cell", "better", ""), rows, names=5)]
        found = f"{counted(len(self.mistakes), 'mistake')} found in {counted(len(moves), 'move')}."
        return [*blocks, f"{found}   X: {self.players['X']}   O: {self.players['O']}"]


def _place(action: int) -> str:
    row, column = divmod(int(CELL_OF[action]), 3)
    return f"{BOARD_OF[action] + 1}: {row + 1} {column + 1} ({action})"
