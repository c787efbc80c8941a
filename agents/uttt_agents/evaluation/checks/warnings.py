"""Why the score of a match may mislead."""

import contextlib
from collections.abc import Sequence

import numpy as np

from uttt_agents.evaluation.checks.conventions import (
    RefusedMoves,
    kind_of_values,
    order_of_illegal_moves,
    order_of_model,
)
from uttt_agents.evaluation.matches.match import Match, Played, PlayedGame, refused_move
from uttt_agents.search.agent import SearchAgent
from uttt_agents.search.guided import Search
from uttt_env.players.agent import Agent
from uttt_env.players.sb3_agent import ModelAgent
from uttt_env.players.wrapper import unwrap
from uttt_env.rules import Rules
from uttt_env.support.printing import counted

FEW_DISTINCT = 0.5  # the share of distinct games below which a report warns


def warnings_about(match: Match, games: list[PlayedGame], distinct: int) -> list[str]:
    warnings = match.caveats()
    if distinct < FEW_DISTINCT * len(games):
        warnings.append(
            f"only {distinct} of {len(games)} games were distinct, so the score says little; "
            "more opening moves give more variety"
        )
    if len(games) % match.games_per_opening:
        warnings.append("the number of games is odd, so the last opening was played as X only")
    for agent, lost in _losses(match, games):
        if not agent.takes_openings:
            warnings.append(f"{agent.name} cannot take an opening: games began on the empty board")
        if reasons := [game.forfeit for game in lost if game.forfeit]:
            warnings.append(forfeit_warning(agent.name, reasons))
        if 2 * sum(game.illegal_move for game in lost) > len(games):
            warnings.append(_advice_on_illegal_moves(agent))
    return list(dict.fromkeys(warnings))


def forfeit_warning(name: str, reasons: list[str]) -> str:
    return f"{name} forfeited {counted(len(reasons), 'game')}, first by: {reasons[0]}"


def conventions_of(players: Sequence[Agent], played: Sequence[Played]) -> list[str]:
    """Warnings about each of `players`, which is examined once for all the matches `played`."""
    warnings = []
    for player in players:
        own = [
            (match.rules, lost)
            for match, games in played
            for loser, lost in _losses(match, games)
            if loser is player
        ]
        illegal = [(game, rules) for rules, lost in own for game in lost if game.illegal_move]
        refused = [refused_move(*each) for each in illegal[:100]]
        warnings += convention_warnings(player, own[0][0], refused)
    return list(dict.fromkeys(warnings))


def _losses(match: Match, games: list[PlayedGame]) -> list[tuple[Agent, list[PlayedGame]]]:
    return [
        (agent, [game for game in games if game.points == losing_points])
        for agent, losing_points in ((match.agent, 0), (match.opponent, 1))
    ]


def _advice_on_illegal_moves(agent: Agent) -> str:
    remedy = "it has to pick among the moves where the mask is true"
    if agent.has_opinion:
        remedy = (
            f"play it as legal:{agent.name} (in Python, uttt_agents.Legal(model)), and train it "
            'with masks, or else with illegal_move="random"'
        )
    return f"{agent.name} lost most games by illegal moves: {remedy}"


def convention_warnings(agent: Agent, rules: Rules, refused: RefusedMoves = ()) -> list[str]:
    """A warning for each convention that fits far better than ours, with its conversion."""
    *wrappers, model = unwrap(agent)
    order, values = order_of_illegal_moves(refused), None
    if model.has_opinion and not isinstance(model, SearchAgent):
        model = model.as_network() if isinstance(model, ModelAgent) else model
        is_searched = any(isinstance(wrapper, Search) for wrapper in wrappers)
        # The caller's games have been played, and a question of our own must not cost their result.
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            order = order or order_of_model(model, rules)
            values = kind_of_values(model, rules, is_searched)
    return [f"{agent.name} {doubt}" for doubt in (order, values) if doubt]
