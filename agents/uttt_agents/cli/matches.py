"""`uttt eval` and `uttt watch`."""

import sys
import time
from collections import Counter
from typing import Annotated

from typer import Option

from uttt_agents.cli import options
from uttt_agents.cli.output import note, print_json, progress_bar
from uttt_agents.evaluation.evaluate import Evaluation, game_numbers, play_match
from uttt_agents.evaluation.match import Match, PlayedGame
from uttt_agents.evaluation.recorder import Recorder
from uttt_env import checks
from uttt_env.errors import OptionError
from uttt_env.game import Game
from uttt_env.opponents import make_agent
from uttt_env.render.text import Screen
from uttt_env.rules import Result, other


def evaluate(
    agent: options.AgentName,
    opponent: options.Opponent = "cpu",
    games: Annotated[int, Option(help="How many games to play.")] = 1000,
    seed: options.Seed = 0,
    opening: options.Opening = None,
    rules: options.RulesName = None,
    seat: options.Seat = None,
    record: options.Record = None,
    only_losses: Annotated[
        bool, Option("--only-losses", help="With --record, keep the agent's losses alone.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Score an agent against an opponent, playing each opening from both seats."""
    if only_losses and not record:
        raise OptionError("--only-losses needs --record DIR")
    match = Match.between(make_agent(agent), make_agent(opponent), rules, opening, seed, seat)
    recorder = Recorder(record, match) if record else None
    with progress_bar("playing", games) as show_done:

        def on_game(game: PlayedGame) -> None:
            show_done(game.number + 1)
            if recorder and not (only_losses and game.points):
                recorder.save(game)

        evaluation = Evaluation.of(match, play_match(match, games, on_game))
    if as_json:
        print_json(evaluation.to_json())
        for warning in evaluation.warnings:
            note(f"warning: {warning}")
    else:
        print(evaluation)
    if recorder:
        note(f"Saved {recorder.saved} game(s) in {record}")


def watch(
    agent: options.AgentName,
    opponent: options.Opponent = "cpu",
    games: Annotated[int, Option(help="The agent is X in the first, O in the second.")] = 1,
    delay: options.Delay = 0.3,
    seed: options.Seed = 0,
    opening: options.Opening = None,
    rules: options.RulesName = None,
    seat: options.Seat = None,
    record: options.Record = None,
) -> None:
    """Watch an agent play in the terminal."""
    checks.number("delay", delay, 0, 3600)
    match = Match.between(make_agent(agent), make_agent(opponent), rules, opening, seed, seat)
    recorder = Recorder(record, match) if record else None
    screen, score = Screen(), Counter[Result]()

    def show(game: Game) -> None:
        number = score.total()
        own = match.seat_in(number)
        names = {own: agent, other(own): opponent}
        if game.result:
            score[game.result] += 1
        screen.show(game, score, f"Game {number + 1}   X: {names['X']}   O: {names['O']}")
        if sys.stdout.isatty():
            time.sleep(delay * (4 if game.result and score.total() < games else 1))

    for played in match.play(game_numbers(games), show):
        if recorder:
            recorder.save(played)
