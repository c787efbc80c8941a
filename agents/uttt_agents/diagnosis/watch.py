"""Showing an agent's games as they are played."""

import os
from collections import Counter
from dataclasses import replace

from uttt_agents.diagnosis.explanation import Explainer
from uttt_agents.evaluation.matches.evaluate import play_and_record
from uttt_agents.evaluation.matches.match import Match, game_numbers
from uttt_agents.evaluation.matches.results import Evaluation
from uttt_env.game import Game
from uttt_env.players.agent import Agent, warn_of_caveats
from uttt_env.players.make_agent import AgentLike, make_agent
from uttt_env.players.names import AgentName
from uttt_env.players.wrapper import unwrap
from uttt_env.render.screen import Screen
from uttt_env.render.text import draw_frame
from uttt_env.rules import Result, Rules, other
from uttt_env.support import checks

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

    Args:
        agent, opponent, games, seed, opening, rules, seat, record, observation: As for `evaluate`.
        delay: The seconds between moves.
        explain: Whether the agent's policy and value stand beside the board.
    """
    checks.number("delay", delay, 0, 3600)
    players = make_agent(agent, observation), make_agent(opponent, observation)
    match, numbers = Match.between(*players, rules, opening, seed, seat), game_numbers(games)
    screen, score, held_back = Screen(), Counter[Result](), list[Game]()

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

    def on_position(game: Game) -> None:
        if may_print:
            screen.keep_frame()
        # The frame in which the agent is to move needs its opinion, which comes with its move.
        while held_back:
            show(held_back.pop())
        if explainer and not game.result and game.to_move == match.seat_in(score.total()):
            held_back.append(game)
        else:
            show(game)

    may_print = any(map(_runs_users_code, (agent, opponent), players))
    explainer = Explainer(match.agent) if explain else None
    match.prepare()
    for player in players:
        warn_of_caveats(player, match.rules)

    shown = replace(match, agent=explainer or match.agent)
    return Evaluation.of(match, play_and_record(shown, numbers, record, watch=on_position))


def _runs_users_code(given: AgentLike, player: Agent) -> bool:
    is_ours = (type(each).__module__.startswith("uttt_") for each in unwrap(player))
    return AgentName.of(given).runs_code or not all(is_ours)
