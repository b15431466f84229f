"""`hopbench compare`."""

from pathlib import Path
from typing import Annotated

import typer

from hopbench.cli.options import Inconclusive, exit_statuses, option
from hopsampler.errors import InputError


def compare(
    old: Annotated[Path, typer.Argument(help="The baseline record.", metavar="OLD")],
    new: Annotated[Path, typer.Argument(help="The record to compare with it.", metavar="NEW")],
    threshold: Annotated[
        float | None, option("--threshold", "The smallest slowdown that counts. Default: 0.1, which is 10%.")
    ] = None,
    markdown: Annotated[
        Path | None, option("--markdown", "Also write a Markdown summary here.", metavar="FILE")
    ] = None,
    inconclusive: Inconclusive = "pass",
) -> None:
    """Compare two records, and exit with 1 if NEW is slower than OLD or has a new failure.

    Example: hopbench compare before.json after.json
    """
    from hopbench.report import comparison as report
    from hopbench.report.terminal import console
    from hopbench.schema.record import Record
    from hopbench.tracking.comparison import compare as compare_records
    from hopbench.tracking.slowdowns import Thresholds
    from hopsampler.system.files import atomic_write

    statuses = exit_statuses(inconclusive)
    thresholds = Thresholds() if threshold is None else Thresholds(threshold)
    comparison = compare_records(Record.load(old), Record.load(new), thresholds)
    if markdown:
        if markdown.exists() and (markdown.samefile(old) or markdown.samefile(new)):
            raise InputError(f"--markdown {markdown} is one of the records: name another file")
        with atomic_write(markdown) as file:
            file.write(report.markdown(comparison, old.name, new.name).encode())
    report.show_comparison(console(), comparison)
    raise typer.Exit(statuses[comparison.judgement])
