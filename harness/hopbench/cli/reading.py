"""The flags that say how a graph's file is read, for every command that takes one."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

from hopbench.cli.options import option

if TYPE_CHECKING:
    from hopbench.graphs.load import Loaded

Reading = dict[str, Any]  # the flags that were given, by their fields in `ReadOptions`


def _flag(kind: Any, name: str, text: str, metavar: str | None = None) -> Any:
    return Annotated[kind | None, option(name, text, "Reading a file", metavar)]


_FLAGS = {
    "src": _flag(str, "--src", "The column of the edges' sources: a name, or a position from 1.", "COLUMN"),
    "dst": _flag(str, "--dst", "The column of their destinations.", "COLUMN"),
    "weight": _flag(str, "--weight", "The column of their weights.", "COLUMN"),
    "time": _flag(str, "--time", "The column of their times, or several, as in Year,Month,Day.", "COLUMN"),
    "relation": _flag(str, "--relation", "The column whose values are the edge types.", "COLUMN"),
    "src_type": _flag(str, "--src-type", "The sources' node type, such as user.", "NAME"),
    "dst_type": _flag(str, "--dst-type", "The destinations' node type.", "NAME"),
    "undirected": _flag(bool, "--undirected", "Add the reverse of each edge."),
    "feature_width": _flag(int, "--feature-width", "Give every node this many random features.", "N"),
    "layout": _flag(str, "--layout", "What the rows are.", "edges|triples|metis"),
    "header": _flag(bool, "--header/--no-header", "Whether the first row is a header."),
    "comments": _flag(bool, "--comments/--no-comments", "Whether lines that start with #, % or // are comments."),
    "separator": _flag(str, "--separator", "A character, or tab, comma, semicolon, bar or space.", "MARK"),
    "decimal": _flag(str, "--decimal", "The decimal mark.", "point|comma"),
    "dates": _flag(str, "--dates", "The order in dates such as 01/02/2024.", "day-first|month-first"),
    "text_ids": _flag(bool, "--text-ids", "Take ids as names, even if they are numbers."),
    "cache": _flag(bool, "--cache/--no-cache", "Whether to keep the parsed graph in the cache folder."),
}


def reads_graphs(command: Callable[..., None]) -> Callable[..., None]:
    """Put the flags in the place of a command's argument `reading`."""

    @wraps(command)
    def with_flags(**given: Any) -> None:
        reading = {name: value for name in _FLAGS if (value := given.pop(name)) is not None}
        command(reading=reading, **given)

    keyword = inspect.Parameter.KEYWORD_ONLY
    own = [each for name, each in inspect.signature(command).parameters.items() if name != "reading"]
    own += [inspect.Parameter(name, keyword, default=None, annotation=kind) for name, kind in _FLAGS.items()]
    vars(with_flags)["__signature__"] = inspect.Signature(own)
    with_flags.__annotations__ = {each.name: each.annotation for each in own}
    return with_flags


def load_named(graph: str, reading: Reading, scale: float | None) -> "Loaded":
    from hopbench.graphs.load import load
    from hopbench.graphs.readers.options import ReadOptions

    loaded = load(graph, options := ReadOptions(**reading), scale)
    if loaded.shape:
        options.allow_only((), f"{graph} is a built-in graph")
    return loaded
