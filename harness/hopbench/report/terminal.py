"""Terminal output that is safe for text from users and records: markup and control characters have no effect."""

import sys
from collections.abc import Collection, Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

VERDICT_STYLES = {"ok": "green", "skipped": "dim", "refused": "yellow"}


def printable(text: object) -> str:
    """`text` on one line, with unprintable characters escaped."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def console(stderr: bool = False) -> Console:
    return Console(file=sys.stderr if stderr else sys.stdout, markup=False, emoji=False, highlight=False)


def say(out: Console, text: str = "", style: str = "") -> None:
    """Print one line. It is never wrapped, so that a command in it can be copied."""
    out.print(Text(printable(text), style), soft_wrap=True)


def verdict_text(verdict: str) -> Text:
    return Text(verdict, VERDICT_STYLES.get(verdict, "bold red"))


def show_table(out: Console, headers: Sequence[str], rows: Iterable[Sequence[object]], left: Collection[str]) -> None:
    """Print a table whole, even if the terminal is narrower. Columns not in `left` are right-aligned."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for header in headers:
        title = Text("\n".join(map(printable, header.split("\n"))))
        table.add_column(title, justify="left" if header in left else "right", no_wrap=True)
    for row in rows:
        table.add_row(*(value if isinstance(value, Text) else Text(printable(value)) for value in row))
    table.width = out.measure(table, options=out.options.update_width(10_000)).maximum
    out.print(table, crop=False)
