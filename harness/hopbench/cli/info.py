"""`hopbench info`."""

import json
from typing import Annotated

import typer

from hopbench.cli.options import AsJson, Scale
from hopbench.cli.reading import Reading, load_named, reads_graphs


@reads_graphs
def info(
    reading: Reading,
    graph: Annotated[str, typer.Argument(help="A file, a folder or a built-in name.", show_default=False)],
    as_json: AsJson = False,
    scale: Scale = None,
) -> None:
    """Show a graph's sizes and degrees, and how its file was read.

    Example: hopbench info cards.csv --src user --dst "merchant name" --src-type user --dst-type merchant
    """
    from hopbench.graphs.summary import summarise
    from hopbench.report.graph_info import show_info
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console

    with progress(console(stderr=True)) as status:
        status(f"loading {graph}")
        loaded = load_named(graph, reading, scale)
        summary = {"graph": graph, **summarise(loaded.graph), "notes": loaded.notes}
    if as_json:
        print(json.dumps(summary, indent=1))
    else:
        show_info(console(), summary)
