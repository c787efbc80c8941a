"""The commands, and how their errors reach the user: as one line."""

import contextlib
import functools
import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from uttt_agents.cli import games, matches, share, training
from uttt_agents.cli.output import note
from uttt_agents.execution.seeding import own_process
from uttt_agents.execution.signals import interrupt_on_signals
from uttt_agents.loading.source import users_traceback
from uttt_env.errors import FileError, UtttError, UtttWarning
from uttt_env.support.files import user_path
from uttt_env.support.threads import core_count

INTERRUPTED = 130

COMMANDS: dict[str, dict[str, Callable[..., None]]] = {
    "Train": {"train": training.train, "selfplay": training.selfplay},
    "Evaluate": {
        "eval": matches.evaluate,
        "exam": matches.exam,
        "compare": matches.compare,
        "rate": matches.rate,
        "tournament": matches.tournament,
    },
    "Watch and play": {
        "watch": matches.watch,
        "analyze": games.analyze,
        "replay": games.replay,
        "play": games.play,
    },
    "Share": {"export": share.export, "engine": share.engine},
}


class _CommandsByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, commands in COMMANDS.items():
            with formatter.section(job):
                summaries = (
                    (command.__doc__ or "").partition("\n")[0] for command in commands.values()
                )
                formatter.write_dl(
                    [(f"{n:<10}", s) for n, s in zip(commands, summaries, strict=True)]
                )
        with formatter.section("Which learner to use for what"):
            formatter.write_dl(list(training.LEARNERS.items()))


def _with_paths_and_seed(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def prepared(**given: Any) -> None:
        with own_process(given.get("seed") or 0):
            command(**{key: user_path(v) if isinstance(v, Path) else v for key, v in given.items()})

    return prepared


app = typer.Typer(
    cls=_CommandsByJob, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for _commands in COMMANDS.values():
    for _name, _command in _commands.items():
        app.command(_name)(_with_paths_and_seed(_command))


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
        with _warnings_as_notes():
            # Commands expand patterns themselves, so Typer must not do it on Windows.
            options = {"standalone_mode": False, "windows_expand_args": False}
            return int(app(arguments, prog_name="uttt", **options) or 0)
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except Exception as error:
        return _report(error)


def main() -> None:
    interrupt_on_signals()
    # By default torch's threads spin while they wait, which is very slow on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if (cores := core_count()) < (os.cpu_count() or 1):  # torch does not see a container's quota
        os.environ.setdefault("OMP_NUM_THREADS", str(cores))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run()
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    if status == INTERRUPTED:
        os._exit(status)  # Python would wait for every thread, even one in a user's endless loop
    os.dup2(2, 1)  # anything that an agent prints at exit goes to standard error
    sys.exit(status)


def _report(error: Exception) -> int:
    trace = None if isinstance(error, FileError) else users_traceback(error)
    if trace:
        print(trace, end="", file=sys.stderr)
    if isinstance(error, UtttError) or (isinstance(error, OSError) and not trace):
        note(f"error: {error}")
    elif hasattr(error, "format_message"):
        # Typer's usage errors have no public base class that all its versions share.
        note(f"error: {error.format_message()}")
        return 2
    elif not trace:
        raise error
    return 1


@contextlib.contextmanager
def _warnings_as_notes() -> Iterator[None]:
    """Ours appear once each, as one line."""
    with warnings.catch_warnings():
        usual, shown = warnings.showwarning, set[str]()

        def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
            if not issubclass(category, UtttWarning):
                usual(message, category, *place, **more)
            elif str(message) not in shown:
                shown.add(str(message))
                note(f"warning: {message}")

        warnings.simplefilter("always", UtttWarning)
        warnings.showwarning = show
        yield
