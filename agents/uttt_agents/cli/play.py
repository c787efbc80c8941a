"""`uttt play`."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from uttt_agents.cli import options
from uttt_agents.cli.output import note
from uttt_agents.terminal.prompt import play_at_prompt
from uttt_agents.terminal.session import Session
from uttt_env.errors import FileError, OptionError
from uttt_env.rules import get_rules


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
