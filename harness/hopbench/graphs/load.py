"""`load_graph`: from a built-in name, a stored graph, a text file or a folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from hopbench.errors import InputError, check_seconds, listing, quote
from hopbench.graphs import store
from hopbench.graphs.builtin import load_builtin, parse_name
from hopbench.graphs.generators import SHAPES, Shape
from hopbench.graphs.graph import Graph
from hopbench.graphs.partitioned import MANIFEST, TIMEOUT, PartitionedGraph
from hopbench.graphs.readers.options import ReadOptions
from hopbench.graphs.sharing import Backing

# A knowledge graph usually comes as these files, which together are the graph.
_SPLITS = ("train", "valid", "dev", "test")


@dataclass(frozen=True)
class Loaded:
    graph: Graph
    notes: list[str]  # how it was read
    shape: Shape | None = None  # of a built-in graph


def load_graph(
    source: str | os.PathLike[str],
    scale: float | None = None,
    seed: int | None = None,
    layout: str | None = None,
    header: bool | None = None,
    text_ids: bool = False,
    weight: str | int | None = None,
    time: str | int | None = None,
    timeout: float = TIMEOUT,
) -> Graph:
    """The graph in a file or a folder, or the built-in one of that name. See docs/graphs.md.

    `scale` and `seed` are for built-in graphs. `layout` ("edges" or "triples"), `header` and `text_ids`
    settle how a text file is read. `weight` and `time` choose its columns, by name or by position from 1.
    A TU folder gives a `GraphCollection`. A folder of parts gives this rank's `PartitionedGraph`, and `timeout`
    is then the seconds that ranks wait for each other.
    """
    options = ReadOptions(layout, header, text_ids, weight, time)
    if isinstance(source, str) and parse_name(source):
        options.allow_only((), f"{source} is a built-in graph")
    elif isinstance(source, str | os.PathLike) and (scale, seed) == (None, None) and _holds_parts(Path(source)):
        options.allow_only((), f"{source} is a partitioned graph")
        return PartitionedGraph.open(Path(source).expanduser(), check_seconds("timeout", timeout))
    return load(source, options, scale, seed).graph


def load(
    source: str | os.PathLike[str], options: ReadOptions, scale: float | None = None, seed: int | None = None
) -> Loaded:
    """`load_graph`, with an account of how the graph was read. A built-in name wins over a file's."""
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        raise InputError(f"a graph is named by a path or a built-in name, not by {quote(source)}")
    if isinstance(source, str) and (builtin := parse_name(source)):
        name, named_scale = builtin
        if scale is not None and "@" in source:
            raise InputError(f"{quote(source)} has a scale already: give only one")
        scale, seed = named_scale if scale is None else scale, 0 if seed is None else seed
        return Loaded(load_builtin(name, scale, seed), [f"generated at scale {scale:g}, seed {seed}"], SHAPES[name])

    path = Path(os.path.expanduser(source))
    if (scale is not None or seed is not None) and os.path.exists(path):
        raise InputError(f"scale and seed are for built-in graphs, and {path} is not one: leave them out")
    if _holds_parts(path) or path.suffix == ".hoppart":
        raise InputError(f"{path} is partitioned, for load_graph to open in a process group: name the whole graph")
    if os.path.isdir(path):
        from hopbench.graphs.readers.tu import read_tu, tu_prefix

        if prefix := tu_prefix(path):
            return Loaded(*read_tu(prefix, options))
    paths = _files(path)
    if _is_store(paths[0]):
        options.allow_only(("layout", "header", "text_ids"), f"{path} is a stored graph")
        return Loaded(Graph.of(Backing.from_path(paths[0])), ["a stored graph"])

    from hopbench.graphs.readers.delimited import read_delimited
    from hopbench.graphs.readers.matrix_market import is_matrix_market, read_matrix_market

    if len(paths) == 1 and is_matrix_market(paths[0]):
        return Loaded(*read_matrix_market(paths[0], options))
    graph, notes = read_delimited(paths, options)
    return Loaded(graph, notes if paths == [path] else [f"from {listing(each.name for each in paths)}", *notes])


def _holds_parts(folder: Path) -> bool:
    folder = Path(os.path.expanduser(folder))
    return os.path.isdir(folder) and (os.path.exists(folder / MANIFEST) or any(folder.glob("part-*.hoppart")))


def _files(path: Path) -> list[Path]:
    try:
        if path.is_file():
            return [path]
        if not path.exists():
            raise InputError(f"no file or folder is at {path}, and the built-in graphs are {listing(SHAPES)}")
        if not path.is_dir():
            raise InputError(f"{path} is a pipe or a device: save its content to a file first")
        ignored = (".", "readme", "license")
        files = sorted(each for each in path.iterdir() if each.is_file() and not each.name.lower().startswith(ignored))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    stems = [each.name.partition(".")[0] for each in files]
    if len(files) == 1:
        return files
    if files and set(stems) <= set(_SPLITS) and len(set(stems)) == len(stems):
        return [files[stems.index(split)] for split in _SPLITS if split in stems]
    held = listing(each.name for each in files) or "no files"
    raise InputError(f"{path} holds {held}, not one file or train, valid and test files: name the file to read")


def _is_store(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return path.suffix == ".hopgraph" or file.read(len(store.MAGIC)) == store.MAGIC
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
