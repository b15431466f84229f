"""The flags that control how a graph file is read, shared by every command that takes a graph."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

from hopbench.cli.options import option

if TYPE_CHECKING:
    from hopsampler.readers.load import LoadedGraph

ReadFlags = dict[str, Any]  # the values of the flags that were given, by their field names in `ReadOptions`


def _flag(value_type: Any, name: str, help_text: str, metavar: str | None = None) -> Any:
    return Annotated[value_type | None, option(name, help_text, "Reading a file", metavar)]


_FLAGS = {
    "src": _flag(str, "--src", "Column of source nodes: a name, or a position starting at 1.", "COLUMN"),
    "dst": _flag(str, "--dst", "Column of destination nodes.", "COLUMN"),
    "weight": _flag(str, "--weight", "Column of edge weights.", "COLUMN"),
    "time": _flag(str, "--time", "Column of edge times, or several columns, such as Year,Month,Day.", "COLUMN"),
    "relation": _flag(str, "--relation", "Column of relations. Each distinct value becomes an edge type.", "COLUMN"),
    "src_type": _flag(str, "--src-type", "Node type of the sources, such as user.", "NAME"),
    "dst_type": _flag(str, "--dst-type", "Node type of the destinations, such as item.", "NAME"),
    "undirected": _flag(bool, "--undirected", "Add the reverse of every edge."),
    "feature_width": _flag(int, "--feature-width", "Generate this many random features per node.", "N"),
    "layout": _flag(
        str,
        "--layout",
        "What a row is: edges, triples (head, relation, tail), adjacency (a node and its neighbors) or metis.",
        "NAME",
    ),
    "header": _flag(bool, "--header/--no-header", "Whether the first row is a header."),
    "comments": _flag(bool, "--comments/--no-comments", "Whether lines that start with #, % or // are comments."),
    "separator": _flag(
        str, "--separator", "Field separator: a mark such as ::, or tab, comma, semicolon, bar or space.", "MARK"
    ),
    "decimal": _flag(str, "--decimal", "Decimal mark in numbers such as 1,500.", "point|comma"),
    "dates": _flag(str, "--dates", "Order of day and month in dates such as 01/02/2024.", "day-first|month-first"),
    "text_ids": _flag(bool, "--text-ids", "Read node ids as text, so that 7 and 007 are different nodes."),
    "cache": _flag(bool, "--cache/--no-cache", "Whether to cache the parsed graph."),
}


def with_read_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags to a command, which receives their values as one dict in its `reading` parameter."""

    @wraps(command)
    def with_flags(**arguments: Any) -> None:
        reading = {}
        for name in _FLAGS:
            value = arguments.pop(name)
            if value is not None:
                reading[name] = value
        command(reading=reading, **arguments)

    # Typer builds the command line from the function's signature and annotations.
    parameters = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "reading"]
    for name, annotation in _FLAGS.items():
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    vars(with_flags)["__signature__"] = inspect.Signature(parameters)
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags


def load_graph_argument(graph: str, reading: ReadFlags, scale: float | None) -> "LoadedGraph":
    """Load the graph that was named on the command line. A built-in graph accepts none of these flags."""
    from hopsampler.readers.load import load
    from hopsampler.readers.options import ReadOptions

    options = ReadOptions(**reading)
    loaded = load(graph, options, scale)
    if loaded.shape:
        options.allow_only((), f"{graph} is a built-in graph")
    return loaded
