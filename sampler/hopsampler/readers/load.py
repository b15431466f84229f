"""`load_graph`: loads a graph from a built-in name, a stored graph, a file or a folder."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from hopsampler.errors import HopbenchWarning, InputError, check_seconds, listing, one_of, quote
from hopsampler.graph import store
from hopsampler.graph.builtin import load_builtin, parse_name
from hopsampler.graph.generators import SHAPES, Shape
from hopsampler.graph.graph import Graph
from hopsampler.graph.partitions.partitioned_graph import MANIFEST, TIMEOUT, PartitionedGraph
from hopsampler.graph.sharing import Backing
from hopsampler.readers.datasets import DATASETS, Dataset, find_dataset
from hopsampler.readers.options import ReadOptions
from hopsampler.system.files import user_path

DEFAULT_FANOUTS = (15, 10, 5)


@dataclass(frozen=True)
class LoadedGraph:
    graph: Graph
    notes: list[str]  # tell the user how the graph was read
    doubts: Sequence[str] = ()  # why it may have been misread. `load` has warned of each
    shape: Shape | None = None  # set only for a built-in graph
    path: Path | None = None  # of the file or the folder that was read
    dataset: Dataset | None = None  # set only for a downloaded graph

    @property
    def usual_fanouts(self) -> tuple[int, ...]:
        known = self.shape or self.dataset
        return known.fanouts if known else DEFAULT_FANOUTS

    @property
    def usual_seed_type(self) -> str:
        """For a graph that comes with none, the node type with the most in-edges."""
        known = self.shape or self.dataset
        if known and known.seed_type in self.graph.node_types:
            return str(known.seed_type)
        num_in_edges = dict.fromkeys(self.graph.node_types, 0)
        for (_, _, destination_type), count in self.graph.schema.num_edges.items():
            num_in_edges[destination_type] += count
        return max(num_in_edges, key=num_in_edges.__getitem__)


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
    """Load a graph from a file or a folder, or by the name of a built-in graph or a public dataset.

    `scale` and `seed` apply to built-in graphs. The other arguments control how a file is read, and are named after
    the command-line flags. `src`, `dst`, `relation`, `weight` and `time` select columns, by name or by position
    starting at 1. The rest are `src_type`, `dst_type`, `undirected`, `layout`, `header`, `text_ids`, `separator`,
    `comments`, `decimal`, `dates`, `feature_width` and `cache`.

    A TUDataset folder gives a `GraphCollection`. A folder written by `hopbench partition` gives this rank's
    `PartitionedGraph`, and `timeout` is then how many seconds the ranks wait for each other.
    """
    for name in reading:
        one_of("argument", name, [field.name for field in fields(ReadOptions)])
    options = ReadOptions(layout=layout, header=header, text_ids=text_ids, weight=weight, time=time, **reading)
    is_path = isinstance(source, str | os.PathLike)
    if isinstance(source, str) and parse_name(source):
        options.allow_only((), f"{source} is a built-in graph")
    elif is_path and scale is None and seed is None and _is_partitioned(Path(source)):
        options.allow_only((), f"{source} is a partitioned graph")
        return PartitionedGraph.open(user_path(source), check_seconds("timeout", timeout))
    return load(source, options, scale, seed).graph


def load(
    source: str | os.PathLike[str], options: ReadOptions, scale: float | None = None, seed: int | None = None
) -> LoadedGraph:
    """Like `load_graph`, but also return notes on how the graph was read. A built-in name wins over a file name."""
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        raise InputError(f"a graph must be given as a path or a built-in name, not {quote(source)}")
    if isinstance(source, str) and (builtin := parse_name(source)):
        name, scale_in_name = builtin
        if scale is not None and "@" in source:
            raise InputError(f"{quote(source)} already includes a scale: give only one")
        if scale is None:
            scale = scale_in_name
        if seed is None:
            seed = 0
        return LoadedGraph(
            load_builtin(name, scale, seed), [f"generated at scale {scale:g}, seed {seed}"], shape=SHAPES[name]
        )

    path = user_path(source)
    dataset = find_dataset(source)
    if (scale is not None or seed is not None) and (dataset or os.path.exists(path)):
        raise InputError(f"scale and seed are for built-in graphs, and {path} is not one: remove them")
    if dataset:
        from hopsampler.readers.downloads import fetch

        path = fetch(dataset)
        options = replace(options, undirected=options.undirected or dataset.adds_reverse_edges)
    if _is_partitioned(path) or path.suffix == ".hoppart":
        raise InputError(
            f"{path} is a partitioned graph, which only load_graph can open, in a process group: name the whole graph"
        )
    _require_file_or_folder(path)
    loaded = _open_stored(path, options) or _parse(path, options)
    for doubt in loaded.doubts:
        warnings.warn(doubt, HopbenchWarning, stacklevel=3)
    return replace(loaded, path=path, dataset=dataset)


def _require_file_or_folder(path: Path) -> None:
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        names = f"the built-in graphs are {listing(SHAPES)}, and the public datasets {listing(DATASETS, 3)}"
        raise InputError(f"no file or folder is at {path}, and {names}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{path} is a pipe or a device: save its content to a file first")


def _open_stored(path: Path, options: ReadOptions) -> LoadedGraph | None:
    """Open a graph that `Graph.save` wrote. Returns None for any other path."""
    if path.is_dir() or not _is_stored_graph(path):
        return None
    options.allow_only(("layout", "header", "text_ids", "cache"), f"{path} is a stored graph")
    return LoadedGraph(Graph.of(Backing.from_path(path)), ["a stored graph"])


def _parse(path: Path, options: ReadOptions) -> LoadedGraph:
    # Imported here because another framework's interpreter may lack the readers' dependencies, such as pyarrow.
    from hopsampler.readers.cache import read_cached
    from hopsampler.readers.folders import graph_files_in
    from hopsampler.readers.registry import find_file_source, find_folder_source

    def read_files(paths: list[Path]) -> LoadedGraph:
        return LoadedGraph(*read_cached(find_file_source(paths, options), options))

    if not path.is_dir():
        return read_files([path])
    if source := find_folder_source(path, options):
        return LoadedGraph(*read_cached(source, options))
    files = graph_files_in(path)
    loaded = _open_stored(files[0], options) or read_files(files)
    return replace(loaded, notes=[f"read from {listing(file.name for file in files)}", *loaded.notes])


def _is_partitioned(folder: Path) -> bool:
    folder = user_path(folder)
    return os.path.isdir(folder) and (os.path.exists(folder / MANIFEST) or any(folder.glob("part-*.hoppart")))


def _is_stored_graph(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return path.suffix == ".hopgraph" or file.read(len(store.MAGIC)) == store.MAGIC
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
