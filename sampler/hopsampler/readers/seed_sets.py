"""Resolves `--seeds`: a node attribute, a split of the dataset, or a file."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hopsampler.errors import InputError, listing, quote
from hopsampler.graph.arrays import Array, as_ids, check_range
from hopsampler.graph.attributes import as_times
from hopsampler.graph.graph import Graph, GraphCollection
from hopsampler.graph.schema import EdgeType
from hopsampler.readers.load import LoadedGraph
from hopsampler.readers.splits import Split, splits_in
from hopsampler.readers.tables.npy import NPY_MAGIC, ZIP_MAGIC, pickle_error, read_npy
from hopsampler.readers.tables.text_lines import first_bytes
from hopsampler.system.files import user_path

_SPLIT_AFFIX = re.compile(r"^idx_|_(mask|idx|index|indices|ids|nodes|set)$")


@dataclass(frozen=True)
class SeedSet:
    ids: Array  # node ids, graph numbers, or one row of (source, destination) per link
    node_type: str  # of the nodes, or of the links' destinations
    link_type: EdgeType | None = None
    times: Array | None = None
    are_graphs: bool = False


def has_seeds(loaded: LoadedGraph, name: str, seed_type: str) -> bool:
    """Whether the graph has an attribute or a split of this name, for this node type."""
    return bool(_matching(_splits(loaded), name, seed_type if loaded.graph.typed else None))


def load_seeds(
    loaded: LoadedGraph, name: str, seed_type: str | None, default_type: str, may_be_file: bool = True
) -> SeedSet:
    """`seed_type` is the node type that the user chose, if any. `default_type` applies if nothing states one."""
    graph, splits = loaded.graph, _splits(loaded)
    matches = _matching(splits, name, seed_type if graph.typed else None)
    is_file = may_be_file and user_path(name).is_file()
    if matches and is_file:
        raise InputError(f"--seeds {name} is both a file and a part of the graph: write ./{name}, or rename the file")
    if len(matches) > 1:
        choices = listing(f"{split.name} of {split.type_name}" if graph.typed else split.name for split in matches)
        raise InputError(f"--seeds {name} could be any of {choices}: give the whole name, or add --seed-type")
    if not matches and not is_file:
        known = listing(dict.fromkeys(split.name for split in splits)) or "none"
        of_type = f" for {quote(seed_type)}" if seed_type else ""
        raise InputError(f"--seeds {quote(name)} is no file, attribute or split{of_type}: the graph has {known}")

    values, times = matches[0].read() if matches else (_read_file(user_path(name)), None)
    type_name = (matches[0].type_name if matches else None) or seed_type or default_type
    if not graph.typed:
        type_name = graph.node_types[0]
    is_split_of_graphs = isinstance(graph, GraphCollection) and bool(matches) and "/" in matches[0].name
    what = f"--seeds {name}"
    seeds = _validated(graph, values, type_name, what, uses_file_ids=not matches, graphs=is_split_of_graphs)
    if times is None:
        return seeds
    if np.shape(times) != (len(seeds.ids),):
        raise InputError(f"{what} has {len(seeds.ids):,} seeds and {len(times):,} times: give one for each")
    return SeedSet(seeds.ids, seeds.node_type, seeds.link_type, as_times(times, what, "seed"))


def _splits(loaded: LoadedGraph) -> list[Split]:
    return [*_attributes(loaded.graph), *(splits_in(loaded.path) if loaded.path else ())]


def _attributes(graph: Graph) -> list[Split]:
    """The node attributes that are masks."""
    return [
        Split(name, node_type, partial(_as_mask, values))
        for node_type in graph.node_types
        for name, values in graph.node_attrs(node_type).items()
        if values.size == len(values) and values.dtype.kind in "biu" and np.isin(values, (0, 1)).all()
    ]


def _as_mask(values: Array) -> tuple[Array, None]:
    return values.ravel().astype(bool), None


def _matching(splits: list[Split], name: str, seed_type: str | None) -> list[Split]:
    """An array that is both an attribute and a file's member counts once."""

    def short_name(text: str) -> str:
        return re.sub(r"\b(val|validation)$", "valid", _SPLIT_AFFIX.sub("", text))

    exact = [split for split in splits if split.name == name]
    short = short_name(name)
    matches = exact or [each for each in splits if short in (short_name(each.name), short_name(Path(each.name).name))]
    typed_names = {split.name for split in matches if split.type_name is not None}
    matches = [split for split in matches if split.type_name is not None or split.name not in typed_names]
    return [split for split in matches if seed_type is None or _destination_type(split.type_name) in (seed_type, None)]


def _destination_type(type_name: Any) -> Any:
    return type_name[-1] if isinstance(type_name, tuple) else type_name


def _read_file(path: Path) -> Array:
    """A NumPy array, or text with one id or two on each line. Text stays text until it is known how ids are written."""
    import pandas as pd

    if first_bytes(path).startswith(NPY_MAGIC):
        return read_npy(path)
    if first_bytes(path).startswith(ZIP_MAGIC) or path.suffix in (".pt", ".pth", ".pkl"):
        raise pickle_error(path) if path.suffix != ".npz" else InputError(f"{path} has many arrays: save one as .npy")
    try:
        table = pd.read_csv(
            path, sep=r"\s*[,;\t]\s*", engine="python", header=None, dtype=str, na_filter=False, encoding="utf-8-sig"
        )
    except (ValueError, OSError, EOFError) as error:
        raise InputError(f"cannot read {path} ({str(error)[:200]}): give one id per line, in UTF-8") from None
    values = np.asarray(table.fillna("").to_numpy(object))
    return values[:, 0] if values.shape[1] == 1 else values


def _validated(graph: Graph, values: Array, type_name: Any, what: str, uses_file_ids: bool, graphs: bool) -> SeedSet:
    node_type = graph.node_types[graph.schema.node_number(_destination_type(type_name))]
    num_nodes = graph.schema.num_nodes[node_type]
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.dtype == bool:
        if values.shape != (num_nodes,):
            raise InputError(f"{what} is a mask of shape {values.shape} for {num_nodes:,} nodes: give one per node")
        values, uses_file_ids = np.flatnonzero(values), False
    if not values.size:
        raise InputError(f"{what} selects nothing: choose other seeds")
    if graphs and isinstance(graph, GraphCollection):
        check_range(as_ids(values, what), len(graph), f"in {what}, graph", "the collection", "graph")
        return SeedSet(values.astype(np.int64), node_type, are_graphs=True)
    if values.ndim == 1:
        return SeedSet(_node_ids(graph, values, node_type, what, uses_file_ids), node_type)
    if values.ndim != 2 or 2 not in values.shape or (values.shape[1] != 2 and values.dtype == object):
        raise InputError(f"{what} has shape {values.shape}: give one id per seed, or two per seed link")
    link_type = type_name if isinstance(type_name, tuple) else graph.schema.largest_type_into(node_type)
    graph.schema.edge_number(link_type)  # raises for an unknown type
    columns = values.T if values.shape[1] == 2 else values
    ends = [_node_ids(graph, ids, end, what, uses_file_ids) for ids, end in zip(columns, link_type[::2], strict=True)]
    return SeedSet(np.stack(ends, axis=1), node_type, link_type)


def _node_ids(graph: Graph, values: Array, node_type: str, what: str, uses_file_ids: bool) -> Array:
    """A file of seeds names nodes as the graph's own file does, which may not be how they are numbered."""
    import pandas as pd

    original_ids = graph.original_ids(node_type) if uses_file_ids else None
    if original_ids is not None and original_ids.dtype == object:
        values = values.astype(str)
    elif values.dtype.kind in "OU":
        try:
            values = values.astype(np.int64)
        except (ValueError, OverflowError) as error:
            raise InputError(f"{what} must hold integer ids and no header ({str(error)[:120]}): correct it") from None
    else:
        values = as_ids(values, what)
    if original_ids is None:
        check_range(values, graph.schema.num_nodes[node_type], f"in {what}, node", graph.schema.describe(node_type))
        return values.astype(np.int64)
    positions: Array = pd.Index(original_ids).get_indexer(values)
    if (positions < 0).any():
        unknown = quote(values[positions.argmin()].item())
        raise InputError(f"{what} has {unknown}, which is no id in {graph.schema.describe(node_type)}: remove it")
    return positions.astype(np.int64)
