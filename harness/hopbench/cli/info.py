"""`hopbench info`: summarizes a graph, and shows how its file was read."""

import json
from typing import Annotated

import typer

from hopbench.cli.options import AsJson, Scale
from hopbench.cli.read_flags import ReadFlags, load_graph_argument, with_read_flags


@with_read_flags
def info(
    reading: ReadFlags,
    graph: Annotated[str, typer.Argument(help="A file, a folder or a built-in graph.", show_default=False)],
    as_json: AsJson = False,
    scale: Scale = None,
) -> None:
    """Show a graph's size and degree statistics, and how its file was read.

    Example: hopbench info cards.csv --src user --dst "merchant name" --src-type user --dst-type merchant
    """
    from hopbench.report.graph_info import show_info
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console
    from hopsampler.graph.summary import summarize

    with progress(console(stderr=True)) as status:
        status(f"loading {graph}")
        loaded = load_graph_argument(graph, reading, scale)
        summary = {"graph": graph, **summarize(loaded.graph), "notes": loaded.notes, "warnings": loaded.doubts}
    if as_json:
        print(json.dumps(summary, indent=1))
    else:
        show_info(console(), summary)
