"""`load_graph`: from a built-in name, a stored graph, a file or a folder."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from hopbench.errors import InputError, check_seconds, listing, one_of, quote
from hopbench.files import user_path
from hopbench.graphs import store
from hopbench.graphs.builtin import load_builtin, parse_name
from hopbench.graphs.generators import SHAPES, Shape
from hopbench.graphs.graph import Graph
from hopbench.graphs.partitioned import MANIFEST, TIMEOUT, PartitionedGraph
from hopbench.graphs.readers.options import ReadOptions
from hopbench.graphs.sharing import Backing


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
    **reading: Any,
) -> Graph:
    """The graph in a file or a folder, or the built-in one of that name. See docs/graphs.md and docs/files.md.

    `scale` and `seed` are for built-in graphs. The rest settle how a file is read, and are named as the flags are:
    `src`, `dst`, `relation`, `weight` and `time` choose columns, by name or by position from 1; and there are
    `src_type`, `dst_type`, `undirected`, `layout`, `header`, `text_ids`, `separator`, `comments`, `decimal`,
    `dates`, `feature_width` and `cache`.
    A TU folder gives a `GraphCollection`. A folder of parts gives this rank's `PartitionedGraph`, and `timeout`
    is then the seconds that ranks wait for each other.
    """
    for name in reading:
        one_of("argument", name, [field.name for field in fields(ReadOptions)])
    options = ReadOptions(layout, header, text_ids, weight, time, **reading)
    if isinstance(source, str) and parse_name(source):
        options.allow_only((), f"{source} is a built-in graph")
    elif isinstance(source, str | os.PathLike) and (scale, seed) == (None, None) and _holds_parts(Path(source)):
        options.allow_only((), f"{source} is a partitioned graph")
        return PartitionedGraph.open(user_path(source), check_seconds("timeout", timeout))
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

    path = user_path(source)
    if (scale is not None or seed is not None) and os.path.exists(path):
        raise InputError(f"scale and seed are for built-in graphs, and {path} is not one: leave them out")
    if _holds_parts(path) or path.suffix == ".hoppart":
        raise InputError(f"{path} is partitioned, for load_graph to open in a process group: name the whole graph")
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise InputError(f"no file or folder is at {path}, and the built-in graphs are {listing(SHAPES)}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{path} is a pipe or a device: save its content to a file first")
    return _stored(path, options) or _parsed(path, options)


def _stored(path: Path, options: ReadOptions) -> Loaded | None:
    if path.is_dir() or not _is_store(path):
        return None
    options.allow_only(("layout", "header", "text_ids", "cache"), f"{path} is a stored graph")
    return Loaded(Graph.of(Backing.from_path(path)), ["a stored graph"])


def _parsed(path: Path, options: ReadOptions) -> Loaded:
    """The readers are imported only here, since a peer's interpreter lacks what they need."""
    from hopbench.graphs.readers.cache import read_cached
    from hopbench.graphs.readers.formats import files_in, find_files, find_folder

    if not path.is_dir():
        return Loaded(*read_cached(find_files([path], options), options))
    if source := find_folder(path, options):
        return Loaded(*read_cached(source, options))
    paths = files_in(path)
    loaded = _stored(paths[0], options) or Loaded(*read_cached(find_files(paths, options), options))
    return Loaded(loaded.graph, [f"from {listing(each.name for each in paths)}", *loaded.notes])


def _holds_parts(folder: Path) -> bool:
    folder = user_path(folder)
    return os.path.isdir(folder) and (os.path.exists(folder / MANIFEST) or any(folder.glob("part-*.hoppart")))


def _is_store(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return path.suffix == ".hopgraph" or file.read(len(store.MAGIC)) == store.MAGIC
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
