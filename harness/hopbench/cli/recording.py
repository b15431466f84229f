"""How `check` and `hazards` keep their results, and end."""

from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from typing import NoReturn

import typer
from rich.console import Console

from hopbench.cli.options import INTERRUPTED
from hopbench.records.record import Record, Result
from hopbench.report.terminal import say
from hopbench.running.destination import recorded


def record_all(
    found: Generator[Result, None, None], record: Record, path: Path, show: Callable[[Result], None]
) -> None:
    """Save and show each result as it comes. After a Ctrl-C the record has those so far, and is not complete."""
    try:
        with closing(recorded(found, record, path)) as results:
            for result in results:
                show(result)
    except KeyboardInterrupt:
        record.extra["complete"] = False
        record.save(path)


def finish(stdout: Console, record: Record, path: Path, strict: bool) -> NoReturn:
    interrupted = not record.extra["complete"]
    say(stdout)
    say(stdout, f"{'Interrupted. ' * interrupted}The record is in {path}")
    raise typer.Exit(INTERRUPTED if interrupted else int(strict and record.has_bad_verdict))
