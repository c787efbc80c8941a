"""Why the score of a match may mislead."""

from uttt_agents.evaluation.cell_order import order_warnings
from uttt_agents.evaluation.match import Match, PlayedGame, refused_move
from uttt_env.players.agent import Agent
from uttt_env.rules import Rules

FEW_DISTINCT = 0.5  # the share of distinct games below which a report warns


def warnings_about(match: Match, games: list[PlayedGame], distinct: int) -> list[str]:
    losses = [
        (agent, [game for game in games if game.points == losing_points])
        for agent, losing_points in ((match.agent, 0), (match.opponent, 1))
    ]
    warnings = []
    for agent, lost in losses:
        warnings += _doubts_about_order(agent, lost, match.rules)
    warnings += match.caveats()
    if distinct < FEW_DISTINCT * len(games):
        warnings.append(
            f"only {distinct} of {len(games)} games were distinct, so the score says little; "
            "more opening moves give more variety"
        )
    if len(games) % match.games_per_opening:
        warnings.append("the number of games is odd, so the last opening was played as X only")
    for agent, lost in losses:
        if not agent.takes_openings:
            warnings.append(f"{agent.name} cannot take an opening: games began on the empty board")
        if reasons := [game.forfeit for game in lost if game.forfeit]:
            warnings.append(forfeit_warning(agent.name, reasons))
        if 2 * sum(game.illegal_move for game in lost) > len(games):
            warnings.append(_advice_on_illegal_moves(agent))
    return list(dict.fromkeys(warnings))


def forfeit_warning(name: str, reasons: list[str]) -> str:
    return f"{name} forfeited {len(reasons)} game(s), first by: {reasons[0]}"


def _doubts_about_order(agent: Agent, lost: list[PlayedGame], rules: Rules) -> list[str]:
    illegal = [game for game in lost if game.illegal_move][:100]
    return order_warnings(agent, rules, [refused_move(game, rules) for game in illegal])


def _advice_on_illegal_moves(agent: Agent) -> str:
    remedy = "it has to pick among the moves where the mask is true"
    if agent.has_opinion:
        remedy = (
            f"play it as legal:{agent.name} (in Python, uttt_agents.Legal(model)), and train it "
            'with masks, or else with illegal_move="random"'
        )
    return f"{agent.name} lost most games by illegal moves: {remedy}"
