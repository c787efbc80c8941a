"""`uttt replay`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from uttt_agents.cli import options
from uttt_agents.cli.game_files import open_game
from uttt_agents.cli.output import note, print_json
from uttt_env.errors import FileError
from uttt_env.record import Record
from uttt_env.render.screen import Screen
from uttt_env.support import checks


def replay(
    file: Annotated[Path, Argument(metavar="FILE", help="A saved game, or a text file of moves.")],
    notation: options.Notation = "typed",
    rules: options.RulesName = None,
    first: options.First = "X",
    delay: options.Delay = 0.5,
    step: Annotated[bool, Option("--step", help="Wait for Enter after each move.")] = False,
    gif: Annotated[Path | None, Option(metavar="OUT", help="Write an animation instead.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Step through a saved game, or write it as a GIF."""
    checks.number("delay", delay, 0, 600)
    record, notes = open_game(file, notation, rules, first)
    game = record.game
    if gif:
        from uttt_agents.terminal.animation import write_gif

        if gif.exists() and gif.suffix.lower() != ".gif":
            raise FileError(f"{gif} already exists and is no .gif; choose another name")
        write_gif(record, gif, delay)
        note(f"Saved {gif}")
    if as_json:
        print_json(
            {
                "result": game.result,
                "moves": game.moves,
                "rules": str(game.rules),
                "first": game.first,
                "position": game.position(),
                "forfeit": game.forfeit_reason,
                "players": record.players,
                "notes": notes,
            }
        )
    elif not gif:
        _show(record, delay, step)


def _show(record: Record, delay: float, step: bool) -> None:
    screen, game, players = Screen(), record.game, record.players
    earlier_score = dict(record.score)
    if game.result and earlier_score[game.result]:
        earlier_score[game.result] -= 1
    for ply, position in enumerate(game.history()):
        caption = (
            f"Move {ply} of {len(game.moves)}   X: {players['X'][:60]}   O: {players['O'][:60]}"
        )
        screen.show(position, record.score if position.result else earlier_score, caption)
        if ply < len(game.moves):
            if step:
                screen.wait_for_enter()
            else:
                screen.pause(delay)
