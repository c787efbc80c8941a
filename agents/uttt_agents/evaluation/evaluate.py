"""Scoring one agent against one opponent."""

import os
from collections.abc import Callable

from uttt_agents.evaluation.match import Match, PlayedGame
from uttt_agents.evaluation.match_result import Evaluation
from uttt_agents.evaluation.recorder import recording
from uttt_agents.evaluation.scoring import game_numbers, play_match
from uttt_env.errors import OptionError
from uttt_env.players.make_agent import AgentLike, make_agent
from uttt_env.rules import Rules


def evaluate(
    agent: AgentLike,
    opponent: AgentLike = "cpu",
    games: int = 1000,
    seed: int = 0,
    opening: int | None = None,
    rules: str | Rules | None = None,
    seat: str | None = None,
    observation: str = "planes",
    record: str | os.PathLike[str] | None = None,
    only_losses: bool = False,
    on_game: Callable[[PlayedGame], None] = lambda _game: None,
) -> Evaluation:
    """Score an agent against an opponent. Each random opening is played from both seats.

    Args:
        agent: A name, a path, a network, a model, an `Agent` or `f(observation, mask)`.
        opponent: The same.
        games: How many to play.
        seed: Fixes the openings and both players' randomness.
        opening: Random moves before each game: by default 4, or none with an `exec:` bot.
        rules: By default the agent's own, else the opponent's, else "standard".
        seat: "X" or "O" to fix the agent's seat.
        observation: The format in which a function receives positions.
        record: A folder to save the games in; with `only_losses`, the agent's losses alone.
        on_game: Is called with each finished game.

    >>> from uttt_agents import evaluate
    >>> result = evaluate("line-builder", opponent="random", games=100)
    >>> result.wins, result.draws, result.losses, result.score
    (79, 1, 20, 0.795)
    """
    if only_losses and record is None:
        raise OptionError("--only-losses needs --record DIR")
    players = make_agent(agent, observation), make_agent(opponent, observation)
    match = Match.between(*players, rules, opening, seed, seat)
    numbers = game_numbers(games)
    match.prepare()  # so that whatever is refused is refused before the folder is made
    with recording(record, match) as save:

        def keep(game: PlayedGame) -> None:
            if not (only_losses and game.points):
                save(game)
            on_game(game)

        played = play_match(match, numbers, keep)
    return Evaluation.of(match, played)
