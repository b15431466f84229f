"""How `check` and `hazards` save their results, and exit."""

from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from typing import NoReturn

import typer
from rich.console import Console

from hopbench.cli.options import INTERRUPTED
from hopbench.report.terminal import say
from hopbench.schema.record import Record
from hopbench.schema.record_files import AnyResult, recorded


def record_all(
    results: Generator[AnyResult, None, None], record: Record, path: Path, show: Callable[[AnyResult], None]
) -> None:
    """Save and show each result as it comes. After a Ctrl-C the record has those so far, and is not complete."""
    try:
        with closing(recorded(results, record, path)) as saved_results:
            for result in saved_results:
                show(result)
    except KeyboardInterrupt:
        record.extra["complete"] = False
        record.save(path)


def finish(stdout: Console, record: Record, path: Path, strict: bool) -> NoReturn:
    say(stdout)
    if not record.extra["complete"]:
        say(stdout, f"Interrupted. The record is in {path}")
        raise typer.Exit(INTERRUPTED)
    say(stdout, f"The record is in {path}")
    raise typer.Exit(1 if strict and record.has_bad_verdict else 0)
