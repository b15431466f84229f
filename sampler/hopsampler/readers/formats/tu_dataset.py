"""Reads a collection of small graphs from a TUDataset folder, which has one file per field and one line per row."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from hopsampler.errors import InputError, counted, listing
from hopsampler.graph.arrays import Array
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.readers.draft import Draft, Members, Source
from hopsampler.readers.options import ReadOptions
from hopsampler.readers.tables.number_grid import read_text_columns, require_row_count
from hopsampler.readers.tables.numbers import as_float32, as_numbers, as_whole_numbers
from hopsampler.readers.tables.table import RowError
from hopsampler.system.limits import require_memory

_EDGES_SUFFIX = "_A.txt"
_GRAPH_INDICATOR_SUFFIX = "_graph_indicator.txt"


def find(folder: Path, options: ReadOptions) -> Source | None:
    prefix = _find_prefix(folder)
    if prefix is None:
        return None
    options.allow_general_and(("decimal",), f"{prefix.parent} is a TUDataset folder")
    inputs = sorted(path for path in prefix.parent.glob("*.txt") if path.name.startswith(f"{prefix.name}_"))
    return Source(inputs, lambda: _read(prefix, options.decimal))


def _find_prefix(folder: Path) -> Path | None:
    """Return the path that the dataset's files start with, such as `data/MUTAG`. PyG keeps the files in `raw`."""
    for candidate in (folder, folder / "raw"):
        prefixes = {
            str(path).removesuffix(suffix)
            for suffix in (_EDGES_SUFFIX, _GRAPH_INDICATOR_SUFFIX)
            for path in candidate.glob(f"[!.]*{suffix}")
            if path.is_file()
        }
        if len(prefixes) > 1:
            names = listing(sorted(Path(prefix).name for prefix in prefixes))
            raise InputError(f"{candidate} contains the datasets {names}: put them in separate folders")
        if prefixes:
            return Path(prefixes.pop())
    return None


def _read(prefix: Path, decimal: str | None) -> Draft:
    graph_of_node = _read_graph_indicator(Path(f"{prefix}{_GRAPH_INDICATOR_SUFFIX}"))
    num_nodes = len(graph_of_node)
    num_graphs = int(graph_of_node[-1]) + 1
    require_memory(32 * (num_graphs - 1), f"a collection of {counted(num_graphs, 'graph')}", "number them from 1")
    src, dst = _read_edges(Path(f"{prefix}{_EDGES_SUFFIX}"), graph_of_node)
    node_attrs = _read_attributes(prefix, "node", num_nodes, decimal)
    edge_attrs = _read_attributes(prefix, "edge", len(src), decimal)
    graph_attrs = _read_attributes(prefix, "graph", num_graphs, decimal)
    notes = [f"a TUDataset folder of {counted(num_graphs, 'graph')}"]

    feature_blocks = []
    feature_sources = []
    if "attributes" in node_attrs:
        feature_blocks.append(node_attrs.pop("attributes").reshape(num_nodes, -1))
        feature_sources.append("the node attributes")
    if "label" in node_attrs:
        feature_blocks += [_one_hot(labels) for labels in node_attrs["label"].reshape(num_nodes, -1).T]
        feature_sources.append("the one-hot node labels")
    features = None
    if feature_blocks:
        features = np.hstack(feature_blocks)
        notes.append(f"the features are {', followed by '.join(feature_sources)}")

    labels = graph_attrs.get("label")
    if labels is not None and labels.dtype.kind == "i":
        if labels.ndim == 1:
            _, graph_attrs["y"] = np.unique(labels, return_inverse=True)
            notes.append("y is the graph label as a class index, starting at 0")
    elif graph_attrs:
        graph_attrs["y"] = graph_attrs.get("attributes", graph_attrs.get("label", np.empty(0)))
        notes.append("y is the graph's target for regression")
    raw_graph = RawGraph.homogeneous(
        src, dst, num_nodes, features=features, node_attrs=node_attrs, edge_attrs=edge_attrs
    )
    return Draft(raw_graph, notes, members=Members(np.bincount(graph_of_node), graph_attrs))


def _read_graph_indicator(path: Path) -> Array:
    """Return the index of every node's graph."""
    (column,), row_error = read_text_columns(path, width=1)
    graph_of_node = as_whole_numbers(column, "graph", row_error, lowest=1, highest=2**31) - 1
    if not len(graph_of_node):
        raise InputError(f"{path} is empty: it needs one line per node, with the number of its graph")
    decreases = np.diff(graph_of_node) < 0
    if decreases.any():
        raise row_error(int(decreases.argmax()) + 1, "this graph's nodes are not together: sort the nodes by graph")
    return graph_of_node


def _read_edges(path: Path, graph_of_node: Array) -> tuple[Array, Array]:
    columns, row_error = read_text_columns(path, width=2)
    num_nodes = len(graph_of_node)
    src, dst = (as_whole_numbers(column, "node", row_error, lowest=1, highest=num_nodes) - 1 for column in columns)
    if not len(src):
        raise InputError(f"{path} is empty: it needs one line per edge, with its two nodes")
    joins_two_graphs = graph_of_node[src] != graph_of_node[dst]
    if joins_two_graphs.any():
        row = int(joins_two_graphs.argmax())
        src_graph = graph_of_node[src[row]] + 1
        dst_graph = graph_of_node[dst[row]] + 1
        raise row_error(row, f"this edge joins graphs {src_graph} and {dst_graph}: fix or remove it")
    return src, dst


def _read_attributes(prefix: Path, domain: str, num_rows: int, decimal: str | None) -> dict[str, Array]:
    """Read `label` as int64 and `attributes` as float32, where their files exist. One column gives a 1-D array.

    `domain` is "node", "edge" or "graph".
    """
    attributes = {}
    for name, suffix in (("label", "labels"), ("attributes", "attributes")):
        path = Path(f"{prefix}_{domain}_{suffix}.txt")
        if not path.exists():
            continue
        columns, row_error = read_text_columns(path)
        require_row_count(path, len(columns[0]), num_rows, domain)
        rows = np.stack([_as_numbers_or_nan(column, row_error, decimal) for column in columns], axis=1)
        if name == "label" and (domain != "graph" or (rows == np.floor(rows)).all()):
            rows = np.stack([as_whole_numbers(column, "value", row_error) for column in columns], axis=1)
        else:
            rows = as_float32(rows, row_error)
        attributes[name] = rows[:, 0] if len(columns) == 1 else rows
    return attributes


def _as_numbers_or_nan(column: Any, row_error: RowError, decimal: str | None) -> Array:
    is_nan = pc.match_substring_regex(column, r"(?i)^[-+]?nan$")
    values = as_numbers(pc.if_else(is_nan, "0", column), "value", row_error, decimal)
    return np.where(is_nan.to_numpy(), np.nan, values)


def _one_hot(labels: Array) -> Array:
    """Return one column per label from the lowest to the highest, as PyG does."""
    width = int(labels.max()) - int(labels.min()) + 1
    require_memory(12 * len(labels) * width, "one-hot encoding the node labels", "remove their file")
    return np.asarray(labels[:, None] - labels.min() == np.arange(width), np.float32)
