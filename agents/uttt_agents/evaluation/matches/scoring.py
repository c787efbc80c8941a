"""Playing a match's games, and turning them into a score."""

import itertools
from collections.abc import Callable, Hashable

from uttt_agents.evaluation.matches.match import Match, PlayedGame
from uttt_agents.evaluation.statistics import Sample
from uttt_env.errors import AgentError
from uttt_env.support import checks

MOST_GAMES = 10_000_000
PERIODIC_SEED = 2**31  # during training: the games that pick a best model must not also report it


def play_match(
    match: Match, numbers: range, on_game: Callable[[PlayedGame], None] = lambda _game: None
) -> list[PlayedGame]:
    def deliver(game: PlayedGame) -> None:
        # A broken opponent would flatter the agent.
        if game.illegal_move and game.points and not match.opponent.can_forfeit:
            raise AgentError(f"opponent {match.opponent.name!r} answered with the {game.forfeit}")
        on_game(game)

    return list(match.play(numbers, on_game=deliver))


def game_numbers(games: int) -> range:
    return range(checks.integer("games", games, 1, MOST_GAMES))


def sample_of(match: Match, games: list[PlayedGame]) -> Sample:
    scores, plays = by_opening(match, games)
    sample = Sample.of(scores, len(set(plays)))
    # After an odd number of games the last opening has one, which must not count double.
    return sample._replace(score=sum(game.points for game in games) / len(games))


def by_opening(match: Match, games: list[PlayedGame]) -> tuple[list[float], list[Hashable]]:
    """Each opening's mean score, and what tells its games from those of another."""
    grouped = itertools.groupby(games, lambda game: game.number // match.games_per_opening)
    openings = [list(group) for _, group in grouped]
    scores = [sum(game.points for game in group) / len(group) for group in openings]
    return scores, [tuple(map(identity, group)) for group in openings]


def identity(game: PlayedGame) -> tuple[bool, bytes]:
    """Two games are the same if the same side started and the same moves followed."""
    return game.seat == game.first, game.moves
