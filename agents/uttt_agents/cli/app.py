"""The commands, and how their errors reach the user: as one line."""

import io
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated

import typer

from uttt_agents.cli import analyze, engine, matches, play, ratings, replay, selfplay, train
from uttt_agents.cli.output import note
from uttt_env.errors import UtttError

INTERRUPTED = 130

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(train.train)
app.command("eval")(matches.evaluate)
app.command()(matches.watch)
app.command()(play.play)
app.command()(replay.replay)
app.command()(analyze.analyze)
app.command()(ratings.rate)
app.command()(ratings.tournament)
app.command()(selfplay.selfplay)
app.command()(engine.engine)


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Ultimate Tic-Tac-Toe: train an agent, evaluate it, and watch it play."""
    if show_version or not context.invoked_subcommand:
        print(f"uttt-env {version('uttt-env')}" if show_version else context.get_help())
        raise typer.Exit


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    try:
        return int(app(arguments, prog_name="uttt", standalone_mode=False) or 0)
    except (UtttError, OSError) as error:
        note(f"error: {error}")
        return 1
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except Exception as error:
        # Typer's usage errors have no public base class that all its versions share.
        if not hasattr(error, "format_message"):
            raise
        note(f"error: {error.format_message()}")
        return 2


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # save and clean up as on Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run())
