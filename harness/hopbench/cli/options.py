"""Flags that several commands share, and the parsing of comma-separated values."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hopbench.errors import InputError, quote

BAD_INPUT, INTERRUPTED = 2, 130  # exit statuses


def option(name: str, text: str, panel: str | None = None, metavar: str | None = None) -> Any:
    return typer.Option(name, help=text, rich_help_panel=panel, metavar=metavar, show_default=False)


Scale = Annotated[float | None, option("--scale", "Multiply a built-in graph's nodes and edges.", "Graph")]
Out = Annotated[Path | None, option("--out", "The record to write. Default: a new file here.", metavar="FILE")]
AsJson = Annotated[bool, option("--json", "Print JSON.")]
Backends = Annotated[
    list[str] | None,
    option(
        "--backend",
        "NAME, NAME=PYTHON, NAME@LABEL=PYTHON or file.py:Class. Default: native and the peers.",
        metavar="A,B",
    ),
]
Strict = Annotated[bool, option("--strict", "Exit with 1 unless every verdict is ok or skipped.")]
Deadline = Annotated[
    float | None, option("--deadline", "Seconds without a batch or any computing that mean hung. Default: 30.")
]
Limit = Annotated[float | None, option("--limit", "Seconds without a batch that mean hung in any case. Default: 600.")]


def words(name: str, given: list[str] | None) -> tuple[str, ...] | None:
    """The values of a flag that may be repeated or hold commas, each once. None if it was not given."""
    return None if not given else tuple(dict.fromkeys(_split(name, given)))


def numbers(name: str, given: list[str] | None, repeats: bool = False) -> tuple[int, ...] | None:
    if not given:
        return None
    texts = _split(name, given)
    try:
        values = [int(text) for text in texts]
    except ValueError:
        raise InputError(f"{name} takes whole numbers and commas, such as 1,2, not {quote(','.join(given))}") from None
    return tuple(values if repeats else dict.fromkeys(values))


def _split(name: str, given: list[str]) -> list[str]:
    values = [word.strip() for text in given for word in text.split(",")]
    if "" in values:
        raise InputError(f"{name} has an empty value in {quote(','.join(given))}: give one, or leave the flag out")
    return values
