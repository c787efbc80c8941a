"""Noticing an agent that has learned one opponent's habits, rather than the game."""

from dataclasses import replace

from uttt_agents.evaluation.matches.match import Match, play_match
from uttt_agents.evaluation.matches.results import Evaluation, sample_of, warned
from uttt_env.errors import first_line
from uttt_env.players.baselines import FirstOpenLine, LineBuilder
from uttt_env.players.turned import Turned
from uttt_env.players.wrapper import unwrap
from uttt_env.symmetry import COUNT

_MAIN_GAMES_FOR_A_PAIR = 14  # so the turned match has a seventh of the games
_MOST_GAMES = 1400
_LEAST_DROP = 0.05


def with_turned_score(match: Match, result: Evaluation) -> Evaluation:
    """`result`, with a smaller match against the opponent's turned forms, if those differ."""
    count = min(2 * (result.games // _MAIN_GAMES_FOR_A_PAIR), _MOST_GAMES)
    if not (count and isinstance(unwrap(match.opponent)[-1], FirstOpenLine | LineBuilder)):
        return result
    turned = replace(match, stand_ins=[Turned(match.opponent, k) for k in range(1, COUNT)])
    where = f"against {result.opponent} on a turned or mirrored board"
    try:
        sample = sample_of(turned, play_match(turned, range(count)))
    except Exception as error:  # a failure in these extra games must not lose the main result
        cause = f"{type(error).__name__}: {first_line(error)}"
        return warned(result, [f"{result.agent} has no score {where}, where it raised {cause}"])
    result = replace(result, turned={"score": sample.score, "interval": sample.interval})
    is_chance = sample.interval[1] >= result.interval[0]
    if is_chance or result.score - sample.score < _LEAST_DROP:
        return result
    warning = (
        f"{result.agent} scores only {sample.score:.3f} {where}, which is just as strong; so its "
        f"{result.score:.3f} rests on that opponent's habits, and says little about its play"
    )
    return warned(result, [warning])
