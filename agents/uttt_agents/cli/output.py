"""What commands print: results on standard output, progress and notes on standard error."""

import contextlib
import ctypes
import itertools
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from rich import progress
from rich.console import Console
from typer import Context

from uttt_agents.reporting.reports import Report, warnings_of
from uttt_agents.storage.run_files import Row, headline
from uttt_agents.storage.run_folder import Interrupted
from uttt_env.errors import FileError
from uttt_env.support.printing import for_the_shell, printable


def note(message: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may have been closed
        print(printable(message), file=sys.stderr)


def print_json(fields: dict[str, Any]) -> None:
    print(json.dumps(fields, allow_nan=False))


def show(report: Report, as_json: bool, warnings_apart: bool = False) -> None:
    """Print a result. Its warnings end the text, or beside JSON go to standard error."""
    if as_json:
        print_json(report.to_json())
    else:
        print(report.text(with_warnings=not warnings_apart))
    for warning in warnings_of(report) if as_json or warnings_apart else ():
        note(f"warning: {warning}")


@contextlib.contextmanager
def output_aside() -> Iterator[None]:
    """Sends what agents and libraries print, in Python or not, to standard error."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        c_library = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)
        c_library.fflush(None)  # or C would write what it has buffered later
        os.dup2(original, 1)
        os.close(original)


@contextlib.contextmanager
def working(description: str) -> Iterator[Callable[[float], None]]:
    """Show a progress bar during the block. Yields a function that takes the fraction done."""
    console = Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn(description),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
    )
    task = bar.add_task(description, total=1)
    with output_aside(), bar if console.is_terminal else contextlib.nullcontext():
        yield lambda done: bar.update(task, completed=done)


@contextlib.contextmanager
def resumable(context: Context, folder: Path) -> Iterator[None]:
    """If the block is interrupted, print the command that resumes it."""
    try:
        yield
    except Interrupted:
        changes = {"out": folder, "resume": True, "overwrite": False, "init": None}
        note(f"Interrupted. To go on: {_command_line(context, changes)}")
        raise
    except KeyboardInterrupt:
        note("Interrupted before the first save, so nothing was changed. Run the command again.")
        raise


def _command_line(context: Context, changes: dict[str, Any]) -> str:
    words, values = ["uttt", str(context.info_name)], context.params | changes
    for parameter in context.command.params:
        value, flag = values.get(parameter.name or ""), parameter.opts[0]
        if value is True:
            words.append(flag)
        elif value is not None and value != parameter.default:
            for each in value if isinstance(value, list | tuple) else [value]:
                words += [flag, str(each)] if flag.startswith("--") else [str(each)]
    return for_the_shell(*words)


def new_path(stem: str, suffix: str = "") -> Path:
    """A name in `runs` that nothing has yet."""
    names = (f"runs/{stem}-{time.strftime('%Y%m%d')}-{n}{suffix}" for n in itertools.count(1))
    return next(path for path in map(Path, names) if not path.exists())


def check_plot_name(plot: Path | None) -> None:
    if plot and plot.exists() and plot.suffix.lower() != ".png":
        raise FileError(f"{plot} already exists and is no .png; choose another name")


class RunLog:
    """A line for each periodic evaluation. In a file, it also says what a progress bar would."""

    def __init__(self, move_bar: Callable[[float], None]) -> None:
        self._move_bar, self._has_bar = move_bar, sys.stderr.isatty()
        self._first: tuple[float, float] | None = None  # a resumed run does not begin at 0
        self._done, self.rows = 0.0, 0

    def show_progress(self, done: float) -> None:
        self._first, self._done = self._first or (time.monotonic(), done), done
        self._move_bar(done)

    def note_row(self, row: Row) -> None:
        self.rows += 1
        line = ", ".join(f"{column} {text}" for column, text in headline(row).items())
        note(line if self._has_bar else f"{line}; {self._outlook()}")

    def _outlook(self) -> str:
        assert self._first
        began, done_before = self._first
        gained = self._done - done_before
        left = (time.monotonic() - began) * (1 - self._done) / gained if gained > 0 else 0
        return f"{int(100 * self._done)} % done, {timedelta(seconds=round(left))} left"
