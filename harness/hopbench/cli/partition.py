"""`hopbench partition`: splits a graph into one partition per rank, for distributed sampling."""

import json
from pathlib import Path
from typing import Annotated

import typer

from hopbench.cli.options import AsJson, Scale, option
from hopbench.cli.read_flags import ReadFlags, load_graph_argument, with_read_flags
from hopsampler.options import MAX_PARTS


@with_read_flags
def partition(
    reading: ReadFlags,
    graph: Annotated[str, typer.Argument(help="A file, a folder or a built-in graph.", show_default=False)],
    parts: Annotated[int, option("--parts", "Number of partitions, one per rank.")],
    out: Annotated[Path, option("--out", "Folder to write the partitions to.", metavar="DIR")],
    method: Annotated[str, option("--method", "Partitioning method: range, hash or metis. Default: range.")] = "range",
    as_json: AsJson = False,
    scale: Scale = None,
) -> None:
    """Split a graph into one partition per rank, and report the balance and the edge cut.

    Example: hopbench partition products-like --parts 4 --out parts
    """
    from hopbench.report.partition import show_partitions
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console
    from hopsampler.errors import one_of, whole_number
    from hopsampler.graph.partitions.assignment import METHODS
    from hopsampler.graph.partitions.writer import partition_graph

    whole_number("--parts", parts, 1, MAX_PARTS)
    one_of("--method", method, METHODS)
    with progress(console(stderr=True)) as status:
        status(f"loading {graph}")
        loaded = load_graph_argument(graph, reading, scale)
        status("writing the partitions")
        manifest = partition_graph(loaded.graph, parts, out, method)
    if as_json:
        print(json.dumps(manifest, indent=1))
    else:
        show_partitions(console(), manifest, out)
