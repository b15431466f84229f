"""`hopbench partition`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from hopbench.cli.options import AsJson, Scale, option
from hopbench.cli.reading import Reading, load_named, reads_graphs


@reads_graphs
def partition(
    reading: Reading,
    graph: Annotated[str, typer.Argument(help="A file, a folder or a built-in name.", show_default=False)],
    parts: Annotated[int, option("--parts", "One for each rank.")],
    out: Annotated[Path, option("--out", "The folder to write.", metavar="DIR")],
    method: Annotated[str, option("--method", "range, hash or metis. Default: range.")] = "range",
    as_json: AsJson = False,
    scale: Scale = None,
) -> None:
    """Cut a graph into parts for the ranks of a process group, and report their balance and the edge cut.

    Example: hopbench partition products-like --parts 4 --out parts
    """
    from hopbench.errors import one_of, whole_number
    from hopbench.partitioning.assignment import METHODS
    from hopbench.partitioning.writing import MAX_PARTS, partition_graph
    from hopbench.report.parts import show_parts
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console

    whole_number("--parts", parts, 1, MAX_PARTS)
    one_of("--method", method, METHODS)
    with progress(console(stderr=True)) as status:
        status(f"loading {graph}")
        loaded = load_named(graph, reading, scale)
        status("writing the parts")
        manifest = partition_graph(loaded.graph, parts, out, method)
    if as_json:
        print(json.dumps(manifest, indent=1))
    else:
        show_parts(console(), manifest, out)
