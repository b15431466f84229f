"""`hopbench compare`."""

from pathlib import Path
from typing import Annotated

import typer

from hopbench.cli.options import option
from hopbench.errors import InputError


def compare(
    old: Annotated[Path, typer.Argument(help="The record to judge against.", metavar="OLD")],
    new: Annotated[Path, typer.Argument(help="The record to judge.", metavar="NEW")],
    threshold: Annotated[
        float | None, option("--threshold", "The least slowdown that counts. Default: 0.1, which is 10%.")
    ] = None,
    markdown: Annotated[Path | None, option("--markdown", "Also write a summary here.", metavar="FILE")] = None,
) -> None:
    """Say whether NEW is slower than OLD, or has a new violation. If so, exit with 1.

    Example: hopbench compare before.json after.json
    """
    from hopbench.files import atomic_write
    from hopbench.records import comparison
    from hopbench.records.record import Record
    from hopbench.report import comparison as report
    from hopbench.report.terminal import console

    found = comparison.compare(
        Record.load(old), Record.load(new), comparison.THRESHOLD if threshold is None else threshold
    )
    if markdown:
        if markdown.exists() and (markdown.samefile(old) or markdown.samefile(new)):
            raise InputError(f"--markdown {markdown} is one of the records: name another file")
        with atomic_write(markdown) as file:
            file.write(report.markdown(found, old.name, new.name).encode())
    report.show_comparison(console(), found)
    raise typer.Exit(int(found.judgement == "regression"))
