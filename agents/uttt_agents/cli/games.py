"""`uttt play`, `uttt replay` and `uttt analyze`."""

import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import uttt_agents
from uttt_agents.cli import options
from uttt_agents.cli.output import note, print_json, show, working
from uttt_agents.reporting.reports import Report
from uttt_agents.terminal.prompt import play_at_prompt
from uttt_agents.terminal.session import Session
from uttt_env.errors import FileError, OptionError
from uttt_env.game import Game
from uttt_env.move_text.notation import read_moves
from uttt_env.move_text.words import NOTATIONS, clean
from uttt_env.position import LENGTH
from uttt_env.record import Record, looks_like_record
from uttt_env.render.screen import Screen
from uttt_env.rules import PLAYERS, get_rules
from uttt_env.support import checks, files
from uttt_env.support.checks import given

_MOST_NOTES = 20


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


def analyze(
    target: Annotated[
        str,
        Argument(
            metavar="POSITION|FILE|FOLDER",
            help="93 digits, a saved game, a text file of moves, or a folder of recorded games.",
        ),
    ],
    rules: options.RulesName = None,
    notation: options.Notation = "typed",
    first: options.First = "X",
    seconds: Annotated[
        float | None,
        Option(show_default="1; 5 for a game; 0.3 a game in a folder", help="The time budget."),
    ] = None,
    agent: Annotated[
        str | None, Option(metavar="NAME", help="Show its probabilities and value as well.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the mistakes of a game or a folder of games, or value a position."""
    budget, target = given(seconds=seconds), os.path.expanduser(target)
    result: Report
    with working("analysing") as show_progress:
        if os.path.isdir(target):
            if agent or rules:
                raise OptionError("--agent and --rules apply to one game or position, not a folder")
            result = uttt_agents.summarize(target, on_progress=show_progress, **budget)
        elif position := _position_in(target):
            game = Game.from_position(position, "standard" if rules is None else rules)
            result = uttt_agents.analyze(game, agent=agent, **budget)
        else:
            record, _ = open_game(Path(target), notation, rules, first)
            result = uttt_agents.review(record, agent=agent, **budget)
    show(result, as_json)


def _position_in(target: str) -> str | None:
    """The position that `target` is, or that its file holds alone."""
    if not os.path.exists(target):
        return target if re.match(r"\s*([0-9\s]+$|[0-9]{20})", target) else None
    if not os.path.isfile(target):
        return None
    with files.reading(Path(target)):
        text = "".join(map(clean, files.read_text(Path(target)).split("\n"))).strip()
    return text if re.fullmatch(f"[0-9]{{{LENGTH}}}", text) else None


def open_game(path: Path, notation: str, rules: str | None, first: str) -> tuple[Record, list[str]]:
    """A saved game or a text file of moves, and notes on what was skipped, which it also prints."""
    checks.choice("notation", notation, NOTATIONS)
    start = Game("standard" if rules is None else rules, checks.choice("first", first, PLAYERS))
    with files.reading(path):
        text = files.read_text(path)
        if looks_like_record(text):
            record = Record.parse(text)
            if rules is not None and get_rules(rules) != record.game.rules:
                raise FileError(f"it is a game under {record.game.rules} rules, not {rules}")
            return record, []
        game, notes = read_moves(text, start, notation)
    for skipped in notes[:_MOST_NOTES]:
        note(f"note: {skipped}")
    if len(notes) > _MOST_NOTES:
        note(f"note: {len(notes) - _MOST_NOTES} more were skipped")
    record = Record(game, players=dict.fromkeys(PLAYERS, "unknown"))
    if game.result:
        record.score[game.result] = 1
    return record, notes


def play(
    opponent: Annotated[
        str | None, Option(metavar="NAME", show_default="cpu", help=f"human, {options.AGENTS}.")
    ] = None,
    rules: options.RulesName = None,
    seat: Annotated[str | None, Option(metavar="X|O", show_default="X", help="Your side.")] = None,
    seed: Annotated[
        int | None, Option(help="Fixes the starter and the agent's randomness.")
    ] = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Save after every move.")] = None,
    resume: Annotated[
        Path | None, Option(metavar="FILE", help="Go on with a saved game, and keep saving it.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Let --save replace a file.")] = False,
    plain: Annotated[bool, Option("--plain", help="A prompt, not the full screen.")] = False,
    blink: Annotated[bool, Option(help="Blink the board in play.")] = True,
) -> None:
    """Play against an agent or another person."""
    same_file = save and resume and os.path.realpath(save) == os.path.realpath(resume)
    if save and not (overwrite or same_file) and save.is_file() and save.stat().st_size:
        raise FileError(f"{save} already exists; pass --resume {save}, --overwrite or another name")
    if resume:
        session = Session.resume(resume, opponent, seat, save)
        if rules is not None and get_rules(rules) != session.game.rules:
            raise OptionError(f"{resume} is a game under {session.game.rules} rules, not {rules}")
    else:
        session = Session.begin(
            "cpu" if opponent is None else opponent, rules, seat or "X", seed, save
        )
    full_screen = not plain and _wants_full_screen()
    menu = full_screen and not (opponent or resume)
    if save and not menu:
        session.save()  # a path that cannot be written should show before the game, not after
    try:
        if full_screen:
            from uttt_agents.terminal.app import GameApp

            app = GameApp(
                None if menu else session, blink, rules or "standard", seat or "X", seed, save
            )
            app.run()
            session = app.session or session
            if app.failure:
                raise app.failure
            if app.return_code:  # Textual has printed the traceback
                raise Exit(app.return_code)
        else:
            play_at_prompt(session)
    finally:
        session.close()
    if session.save_problem:
        raise FileError(f"the last moves were not saved: {session.save_problem}")


def _wants_full_screen() -> bool:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return False
    if find_spec("textual") is None:
        note('For the full-screen game, run in the uttt-env folder: pip install ".[tui]"')
        return False
    return True
