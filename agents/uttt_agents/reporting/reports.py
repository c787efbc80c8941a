"""Results that print well, show as tables in a notebook, and turn into JSON."""

import dataclasses
import html
import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from uttt_env.support.printing import fit_for_stdout, printable

# In ASCII, because Windows writes a redirected standard output as cp1252.
_RULE_UNDER_HEADINGS = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]
    names: int = 1  # how many columns are set left; the rest are set right


class Verbatim(NamedTuple):
    """Lines whose spacing matters, such as a board or a traceback."""

    text: str


Block = str | Table | Verbatim


class Report:
    """The base of every result. Whatever a block holds is shown as text, never as markup."""

    def __init_subclass__(cls) -> None:
        # IPython would prefer a dataclass's own `__repr__` to an inherited method.
        cls._repr_pretty_ = Report._repr_pretty_  # type: ignore[method-assign]

    def _blocks(self) -> Sequence[Block]:
        raise NotImplementedError

    def _notebook_blocks(self) -> Sequence[Block]:
        return self._blocks()

    def to_json(self) -> dict[str, Any]:
        """The result as plain dicts and lists, as `--json` prints it."""
        return dataclasses.asdict(self)  # type: ignore[call-overload, no-any-return]

    def text(self, with_warnings: bool = True) -> str:
        """The report as the command prints it, by default `with_warnings`."""
        return "\n".join(map(as_text, [*self._blocks(), *self._warnings() * with_warnings]))

    def __str__(self) -> str:
        return fit_for_stdout(self.text())

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(self.text())

    def _repr_html_(self) -> str:
        return "\n".join(map(_as_html, [*self._notebook_blocks(), *self._warnings()]))

    def _warnings(self) -> list[str]:
        return [f"warning: {each}" for each in warnings_of(self)]


def warnings_of(report: Report) -> Sequence[str]:
    return getattr(report, "warnings", ())


def span(interval: Sequence[float], form: str = ".3f") -> str:
    return f"{interval[0]:{form}} to {interval[1]:{form}}"


def as_text(block: Block) -> str:
    if isinstance(block, str):
        return printable(block)
    if isinstance(block, Verbatim):
        return "\n".join(map(printable, block.text.rstrip().split("\n")))
    table = rich.table.Table(box=_RULE_UNDER_HEADINGS, show_edge=False, pad_edge=False)
    for column, heading in enumerate(block.headings):
        table.add_column(
            Text(printable(heading)), justify="left" if column < block.names else "right"
        )
    for row in block.rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    page = io.StringIO()
    Console(file=page, width=10_000, color_system=None, force_jupyter=False).print(table)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def _as_html(block: Block) -> str:
    # The classes keep MathJax away from a name with two dollar signs.
    plain = 'class="tex2jax_ignore mathjax_ignore"'
    if isinstance(block, str):
        return f"<p {plain}>{html.escape(as_text(block))}</p>" if block else ""
    if isinstance(block, Verbatim):
        return f'<pre style="line-height: 1.2">{html.escape(as_text(block))}</pre>'

    def row(tag: str, cells: Sequence[object]) -> str:
        sides = ["left" if column < block.names else "right" for column in range(len(cells))]
        texts = (html.escape(printable(str(cell))) for cell in cells)
        pairs = zip(sides, texts, strict=True)
        return (
            "<tr>"
            + "".join(f'<{tag} style="text-align: {s}">{t}</{tag}>' for s, t in pairs)
            + "</tr>"
        )

    body = "".join(row("td", cells) for cells in block.rows)
    return f"<table {plain}><thead>{row('th', block.headings)}</thead><tbody>{body}</tbody></table>"
