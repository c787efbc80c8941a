"""Judging a position's moves, and a game's mistakes, within a time budget."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from uttt_agents.champion.generations import CHAMPION
from uttt_agents.champion.puct import Guide
from uttt_agents.champion.thinker import Thinker
from uttt_agents.search.solver import Solver
from uttt_agents.search.tree import ROOT
from uttt_env import checks
from uttt_env.arrays import Array
from uttt_env.engine.state import CLOSED
from uttt_env.errors import AgentError
from uttt_env.game import Game
from uttt_env.position import cell_digits
from uttt_env.rules import Player, Rules

_MOST_SOLVABLE_CELLS = 36  # with more open cells the solver's share of the time is wasted
_DOUBTFUL_LOSS = 0.5  # an estimate has to fall this far before a move is called doubtful
_LONGEST_ESTIMATED_LINE = 10


class Verdict(NamedTuple):
    value: float  # from -1 to 1
    proven: bool


@dataclass(frozen=True)
class Analysis:
    """A position from the side to move. A finished game has no move and a proven value."""

    move: int | None
    value: float
    proven: bool
    line: list[int]
    moves: dict[int, Verdict]  # every legal move


@dataclass(frozen=True)
class Mistake:
    number: int  # of the move, from 1
    player: Player
    move: int
    better: int
    before: float  # the player's value
    after: float
    proven: bool  # the move threw away a win or a draw for certain


def analyze(game: Game, seconds: float = 1.0) -> Analysis:
    """Every legal move's value: proven where time allows, else the champion's estimate."""
    return Analyst(game.rules).analyze(game, seconds)


class Analyst:
    """The champion and the solver together. Making one loads them, which no budget pays for."""

    def __init__(self, rules: Rules) -> None:
        try:
            network = CHAMPION.network(rules)
        except AgentError:  # a preset's network still estimates well, and proofs need none
            network = CHAMPION.network(Rules())
        self._thinker = Thinker(Guide(network.tables, network.new_hidden(), CHAMPION.tuning), rules)
        self._solver = Solver()
        self._solver.value(rules.empty_state(), time.perf_counter() + 0.001)

    def analyze(self, game: Game, seconds: float = 1.0) -> Analysis:
        checks.number("seconds", seconds, 0, 1e6)
        if game.result:
            return Analysis(None, {game.to_move: 1, "draw": 0}.get(game.result, -1), True, [], {})
        began = time.perf_counter()
        solvable = _open_cells(game) <= _MOST_SOLVABLE_CELLS
        favourite = self._thinker.think(game.state, began + seconds * (0.3 if solvable else 1))
        moves = {
            int(node["move"]): Verdict(round(float(node["value"]), 3) + 0.0, bool(node["proven"]))
            for node in self._children(ROOT)
        }
        chosen = moves[favourite]
        if solvable:
            self._prove(game, moves, began + 0.9 * seconds)
        # Unless a proof has changed the picture, the search's choice stands: it weighs visits too.
        trusted = {m: v for m, v in moves.items() if v.proven or m == favourite}
        candidates = trusted if moves[favourite].value >= chosen.value else moves
        best = max(candidates, key=lambda move: (*moves[move], move == favourite))
        value = moves[best].value
        proven = moves[best] == (1, True) or all(verdict.proven for verdict in moves.values())
        line = self._estimated_line(best)
        if proven and solvable:
            line = self._proven_line(game, best, value, began + seconds)
        return Analysis(best, value, proven, line, dict(sorted(moves.items())))

    def review(self, game: Game, seconds: float = 5.0) -> tuple[Analysis, list[Mistake]]:
        """The last position's analysis, and the moves that threw away a win or a draw."""
        deadline = time.perf_counter() + checks.number("seconds", seconds, 0, 1e6)
        positions = [*game.history()[:-1], game.at(len(game.moves))]  # as if no one forfeited
        analyses: list[Analysis] = []
        # Backwards, so that each proof builds on later ones, and with more time for those.
        for left in range(len(positions), 0, -1):
            share = max(deadline - time.perf_counter(), 0) / min(left, 12)
            analyses.insert(0, self.analyze(positions[left - 1], share))
        mistakes = []
        for ply, move in enumerate(game.moves):
            before, following = analyses[ply], analyses[ply + 1]
            after = before.moves[move]
            if not after.proven:
                after = Verdict(0.0 - following.value, following.proven)
            proven = before.proven and after.proven
            lost = before.value - after.value
            if before.move not in (None, move) and lost >= (1 if proven else _DOUBTFUL_LOSS):
                assert before.move is not None
                who = positions[ply].to_move
                mistakes.append(
                    Mistake(ply + 1, who, move, before.move, before.value, after.value, proven)
                )
        return analyses[-1], mistakes

    def _children(self, index: int) -> Array:
        node = self._thinker.nodes[index]
        return self._thinker.nodes[node["first_child"] :][: node["children"]]

    def _prove(self, game: Game, moves: dict[int, Verdict], deadline: float) -> None:
        """Solve the unproven moves, best first, each with up to half of the time that is left."""
        unproven = sorted((m for m in moves if not moves[m].proven), key=lambda m: -moves[m].value)
        for move in unproven:
            now = time.perf_counter()
            until = deadline if move == unproven[-1] else (now + deadline) / 2
            reply = self._solver.value(game.after([move]).state, until)
            if reply is not None:
                moves[move] = Verdict(float(-reply), True)

    def _estimated_line(self, move: int) -> list[int]:
        nodes = self._thinker.nodes
        index = int(nodes[ROOT]["first_child"]) + self._children(ROOT)["move"].tolist().index(move)
        line = [move]
        while nodes[index]["children"] and len(line) < _LONGEST_ESTIMATED_LINE:
            index = self._thinker.best_reply(index)
            line.append(int(nodes[index]["move"]))
        return line

    def _proven_line(self, game: Game, move: int, value: float, deadline: float) -> list[int]:
        """Perfect play after `move`, as far as there is time to follow it."""
        line, game = [move], game.after([move])
        while True:
            keeping = (
                reply
                for reply in game.legal_moves()
                if self._solver.value(game.after([reply]).state, deadline) == value
            )
            if (reply := next(keeping, None)) is None:
                return line
            line.append(reply)
            game.play(reply)
            value = -value


def _open_cells(game: Game) -> int:
    state = game.state
    open_boards = [board for board in range(9) if not state[CLOSED] >> board & 1]
    return int((cell_digits(state)[open_boards] == 0).sum())
