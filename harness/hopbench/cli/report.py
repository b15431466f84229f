"""`hopbench report`."""

from pathlib import Path
from typing import Annotated

import typer

from hopbench.cli.options import option


def report(
    records: Annotated[list[Path], typer.Argument(help="Records of run, check and hazards.", metavar="RECORD...")],
    out: Annotated[Path, option("--out", "The folder to write the site to.", metavar="DIR")],
    history: Annotated[
        Path | None, option("--history", "asv's results folder, for charts over commits.", metavar="DIR")
    ] = None,
) -> None:
    """Write a dashboard: a static site that opens from a file, with no network.

    Example: hopbench report run.json check.json --out site
    """
    from hopbench.records.history import load_history
    from hopbench.report.dashboard.site import load_sources, write_site
    from hopbench.report.terminal import console, say

    page = write_site(load_sources(records), load_history(history) if history else None, out)
    say(console(), f"The dashboard is in {page}")
