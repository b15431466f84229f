"""`hopbench report`."""

from pathlib import Path
from typing import Annotated

import typer

from hopbench.cli.options import option


def report(
    records: Annotated[
        list[Path], typer.Argument(help="Records written by run, check or hazards.", metavar="RECORD...")
    ],
    out: Annotated[Path, option("--out", "The folder to write the site to.", metavar="DIR")],
    history: Annotated[
        Path | None, option("--history", "asv's results folder, for charts over commits.", metavar="DIR")
    ] = None,
) -> None:
    """Write a dashboard: a static site that needs no server and no network.

    Example: hopbench report run.json check.json --out site
    """
    from hopbench.report.dashboard.site import write_site
    from hopbench.report.dashboard.sources import load_sources
    from hopbench.report.terminal import console, say
    from hopbench.tracking.history import load_history

    page = write_site(load_sources(records), load_history(history) if history else None, out)
    say(console(), f"The dashboard is in {page}")
