"""What commands print: results on standard output, progress and notes on standard error."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rich import box, progress
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from uttt_env.checks import printable


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)


def print_json(fields: dict[str, Any]) -> None:
    print(json.dumps(fields, allow_nan=False))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], names: int = 1) -> None:
    """The first `names` columns are set left and the rest right. No cell is read as markup."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, heading in enumerate(headings):
        justify: JustifyMethod = "left" if column < names else "right"
        table.add_column(Text(printable(heading)), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


@contextlib.contextmanager
def progress_bar(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes how much is done. Without a terminal it shows nothing."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda _done: None
        return
    with progress.Progress(
        progress.TextColumn(description),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.update(task, completed=done)


@contextlib.contextmanager
def resumable(folder: Path) -> Iterator[None]:
    """Around a long job: if it is interrupted, says how to go on."""
    try:
        yield
    except KeyboardInterrupt:
        note(f"Interrupted. To go on, run the same command with --out {folder} --resume")
        raise


def describe_row(row: dict[str, Any]) -> str:
    """One line of a training run's progress."""
    return ", ".join(
        f"{key} {value:,}" if isinstance(value, int) else f"{key} {value:.3f}"
        for key, value in row.items()
    )
