"""Showing an agent's games as they are played."""

import os
from collections import Counter

from uttt_agents.diagnosis.explanation import (
    PANEL_COLUMN,
    draw_probabilities,
    draw_values,
    opinion_of,
)
from uttt_agents.diagnosis.themes import describe_loss
from uttt_agents.evaluation.evaluate import Evaluation, game_numbers
from uttt_agents.evaluation.match import Match
from uttt_agents.evaluation.recorder import recording
from uttt_agents.search.solver import MOST_SOLVABLE_CELLS, Solver
from uttt_env.engine.moves import open_cells
from uttt_env.game import Game
from uttt_env.players.agent import warn_of_caveats, with_opinion
from uttt_env.players.opponents import AgentLike, make_agent
from uttt_env.render.screen import Screen
from uttt_env.render.text import draw_frame, side_by_side
from uttt_env.rules import Player, Result, Rules, other
from uttt_env.support import checks

_PROOF_NODES = 2_000_000  # about 0.2 s
_LONG_PAUSE = 4


def watch(
    agent: AgentLike,
    opponent: AgentLike = "cpu",
    games: int = 1,
    delay: float = 0.3,
    seed: int = 0,
    opening: int | None = None,
    rules: str | Rules | None = None,
    seat: str | None = None,
    record: str | os.PathLike[str] | None = None,
    explain: bool = False,
    observation: str = "planes",
) -> Evaluation:
    """Show the games that `evaluate` plays with the same arguments, in a terminal or a notebook.

    With `explain`, the agent's probabilities and value stand beside the board.
    """
    checks.number("delay", delay, 0, 3600)
    players = make_agent(agent, observation), make_agent(opponent, observation)
    match, numbers = Match.between(*players, rules, opening, seed, seat), game_numbers(games)
    explainer = _Explainer(match) if explain else None
    match.prepare()
    for player in players:
        warn_of_caveats(player, match.rules)
    screen, score = Screen(), Counter[Result]()

    def show(game: Game) -> None:
        number = score.total()
        own = match.seat_in(number)
        names = {own: match.agent.name, other(own): match.opponent.name}
        if game.result:
            score[game.result] += 1
        frame, worth_a_look = draw_frame(game, score, screen.colour), False
        if explainer:
            frame, worth_a_look = explainer.add_to(frame, game, own)
        screen.show_text(frame, f"Game {number + 1}   X: {names['X']}   O: {names['O']}")
        between_games = game.result and score.total() < games
        screen.pause(delay * (_LONG_PAUSE if between_games or worth_a_look else 1))

    played = []
    with recording(record, match) as save:
        for game in match.play(numbers, show):
            save(game)
            played.append(game)
    return Evaluation.of(match, played)


class _Explainer:
    """Follows a game frame by frame. What the agent last thought stays until it thinks again."""

    _asked: Game | None  # the position of the last frame, if the agent was to move in it
    _shares: dict[int, float]
    _values: list[float]
    _chosen: int | None

    def __init__(self, match: Match) -> None:
        self._agent, self._seed, self._solver = with_opinion(match.agent), match.seed, Solver()
        self._forget()

    def add_to(self, frame: str, game: Game, seat: Player) -> tuple[str, bool]:
        """The frame with the panel and the last mark, and whether this move earned that mark."""
        marked = False
        if self._asked and len(game.moves) > len(self._asked.moves):
            self._chosen = game.moves[-1]
            marked = self._judge(self._asked, game)
        self._asked = game if game.to_move == seat and not game.result else None
        if self._asked:
            probabilities, value = opinion_of(self._agent, game, self._seed)
            self._shares = {move: probabilities[move] for move in game.legal_moves()}
            self._values += [] if value is None else [value]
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
