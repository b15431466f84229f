"""`hopbench info`."""

import json
from typing import Annotated

import typer

from hopbench.cli.options import AsJson, Header, Layout, Scale, TextIds, Time, Weight


def info(
    graph: Annotated[str, typer.Argument(help="A file, a folder or a built-in name.", show_default=False)],
    as_json: AsJson = False,
    scale: Scale = None,
    layout: Layout = None,
    header: Header = None,
    text_ids: TextIds = False,
    weight: Weight = None,
    time: Time = None,
) -> None:
    """Show a graph's sizes and degrees, and how its file was read.

    Example: hopbench info edges.csv
    """
    from hopbench.graphs.load import load
    from hopbench.graphs.readers.options import ReadOptions
    from hopbench.graphs.summary import summarise
    from hopbench.report.graph_info import show_info
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console

    with progress(console(stderr=True)) as status:
        status(f"loading {graph}")
        loaded = load(graph, options := ReadOptions(layout, header, text_ids, weight, time), scale)
        if loaded.shape:
            options.allow_only((), f"{graph} is a built-in graph")
        summary = {"graph": graph, **summarise(loaded.graph), "notes": loaded.notes}
    if as_json:
        print(json.dumps(summary, indent=1))
    else:
        show_info(console(), summary)
