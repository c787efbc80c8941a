"""Judging a position's moves, and a game's mistakes, within a time budget."""

import math
import time
from dataclasses import replace

from uttt_agents.champion.puct import Evaluator, Thinker, Tuning
from uttt_agents.champion.weights import shipped_network
from uttt_agents.diagnosis.analysis import Analysis, Mistake, Review, Verdict, View
from uttt_agents.diagnosis.explanation import opinion_of
from uttt_agents.diagnosis.themes import themes_of
from uttt_agents.search.solver import MOST_SOLVABLE_CELLS, Solver
from uttt_agents.search.tree import ROOT
from uttt_env.engine.moves import open_cells
from uttt_env.errors import AgentError
from uttt_env.game import Game
from uttt_env.players.agent import Agent, prepare, warn_of_caveats, with_opinion
from uttt_env.players.make_agent import AgentLike, make_agent
from uttt_env.record import Record
from uttt_env.rules import PLAYERS, Rules
from uttt_env.support import checks

_DOUBTFUL_LOSS = 0.5  # an estimate has to fall this far before a move is called doubtful
_LONGEST_ESTIMATED_LINE = 10
_VIEWS = 2  # the worst mistakes of a game, at which an agent's view is shown


def analyze(game: Game, seconds: float = 1.0, agent: AgentLike | None = None) -> Analysis:
    """Every legal move's value: proven where time allows, else the champion's estimate.

    Args:
        game: The position.
        seconds: The time to spend, after loading.
        agent: One whose policy and value should stand beside them.
    """
    viewer = _viewer(agent, game.rules)
    return _with_view(Analyst(game.rules).analyze(game, seconds), viewer)


def review(game: Game | Record, seconds: float = 5.0, agent: AgentLike | None = None) -> Review:
    """The moves of a game that threw away a win or a draw, and the analysis of its end.

    Args:
        game: A `Game` with its moves, or a saved one.
        seconds, agent: As for `analyze`, for the whole game.
    """
    record = game if isinstance(game, Record) else Record(game, dict.fromkeys(PLAYERS, "unknown"))
    game, viewer = record.game, _viewer(agent, record.game.rules)
    analyst = Analyst(game.rules)
    last, mistakes = analyst.review(game, seconds)
    views, values = [], []
    if viewer:
        for mistake in sorted(mistakes, key=lambda m: (not m.proven, m.after - m.before))[:_VIEWS]:
            position = game.at(mistake.number - 1)
            views.append(_with_view(analyst.analyze(position, seconds / _VIEWS / 5), viewer))
        for position in game.history()[:-1]:
            value = opinion_of(viewer, position)[1]
            values += [] if value is None else [value if position.to_move == "X" else -value]
    return Review(_with_view(last, viewer), mistakes, record.players, views, values)


def _viewer(agent: AgentLike | None, rules: Rules) -> Agent | None:
    if agent is None:
        return None
    viewer = with_opinion(make_agent(agent))
    prepare(viewer, rules)
    warn_of_caveats(viewer, rules)
    return viewer


def _with_view(analysis: Analysis, viewer: Agent | None) -> Analysis:
    if viewer is None or analysis.game is None or analysis.game.result:
        return analysis
    probabilities, value = opinion_of(viewer, analysis.game)
    shares = {move: float(probabilities[move]) for move in analysis.moves}
    return replace(analysis, view=View(viewer.name, shares, value))


class Analyst:
    """The champion and the solver together. Making one loads them, which no budget pays for."""

    def __init__(self, rules: Rules) -> None:
        try:
            network = shipped_network(rules)
        except AgentError:  # a preset's network still estimates well, and proofs need none
            network = shipped_network(Rules())
        self._thinker = Thinker(Evaluator(network.tables, network.new_hidden(), Tuning()), rules)
        self._solver = Solver()
        self._solver.value(rules.empty_state(), time.perf_counter() + 0.001)

    def analyze(self, game: Game, seconds: float = 1.0) -> Analysis:
        checks.number("seconds", seconds, 0, 1e6)
        if game.result:
            return Analysis(
                None, {game.to_move: 1, "draw": 0}.get(game.result, -1), True, [], {}, game
            )
        began = time.perf_counter()
        solvable = open_cells(game.state) <= MOST_SOLVABLE_CELLS
        favourite = self._thinker.think(game.state, began + seconds * (0.3 if solvable else 1))
        nodes = self._thinker.nodes
        moves = {
            move: Verdict(round(float(nodes[at]["value"]), 3) + 0.0, bool(nodes[at]["proven"]))
            for move, at in self._thinker.children(ROOT).items()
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
        return Analysis(best, value, proven, line, dict(sorted(moves.items())), game)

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
                position, values = positions[ply], (before.value, after.value)
                themes = themes_of(position, move, *(values if proven else (math.nan,) * 2))
                found = ply + 1, position.to_move, move, before.move, *values, proven, themes
                mistakes.append(Mistake(*found))
        return analyses[-1], mistakes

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
        index, line = self._thinker.children(ROOT)[move], [move]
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
