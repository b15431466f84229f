"""Reads the binary form of an OGB raw folder, which large datasets such as ogbn-papers100M have."""

from pathlib import Path
from typing import Any

import numpy as np

from hopsampler.errors import InputError, quote, whole_number
from hopsampler.graph.arrays import Array, as_ids
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.readers.draft import Draft, Members
from hopsampler.readers.formats.numpy_arrays import from_arrays
from hopsampler.readers.options import ReadOptions
from hopsampler.readers.progress import require_graph_memory
from hopsampler.readers.tables.npy import read_npz
from hopsampler.readers.tables.table import RowError

_STRUCTURE_FILES = ("edge_index_dict", "num_nodes_dict", "num_edges_dict")
_ATTRIBUTE_NAMES = {"node_feat_dict": "x", "edge_feat_dict": "edge_attr", "node-label": "y"}


def to_global_ids(pairs: Array, nodes_per_graph: Array, edges_per_graph: Array, row_error: RowError) -> Array:
    """In a collection, ids start at 0 in every graph. Shift them, so that they run through all graphs."""
    is_out_of_range = ((pairs < 0) | (pairs >= np.repeat(nodes_per_graph, edges_per_graph)[:, None])).any(axis=1)
    if is_out_of_range.any():
        problem = "this edge's graph has no such node: ids must start at 0 in every graph"
        raise row_error(int(is_out_of_range.argmax()), problem)
    first_nodes = nodes_per_graph.cumsum() - nodes_per_graph
    return np.asarray(pairs + np.repeat(first_nodes, edges_per_graph)[:, None])


def _read_if_present(path: Path) -> dict[str, Array]:
    return read_npz(path) if path.exists() else {}


def read_homogeneous(raw: Path, options: ReadOptions) -> Draft:
    """Read one graph, or a collection of them."""
    path = raw / "data.npz"
    arrays = read_npz(path)
    labels = _read_if_present(raw / "node-label.npz")
    arrays |= {name.replace("node_label", "y"): array for name, array in labels.items()}
    edge_counts = arrays.pop("num_edges_list", ())
    if np.size(arrays.get("num_nodes_list", ())) <= 1:
        return from_arrays(path, arrays, options)

    node_counts, edge_counts = (
        as_ids(counts, f"a count in {path}") for counts in (arrays["num_nodes_list"], edge_counts)
    )
    edge_index = arrays.get("edge_index", np.empty(0))
    has_counts = len(node_counts) == len(edge_counts) and min(node_counts.min(), edge_counts.min()) >= 0
    if not has_counts or edge_index.shape != (2, sum(edge_counts.tolist())) or edge_index.dtype.kind not in "iu":
        raise InputError(f"the counts of nodes and edges in {path} do not match its edge_index: save it again")
    pairs = to_global_ids(
        edge_index.T, node_counts, edge_counts, lambda row, problem: InputError(f"{path}, edge {row + 1}: {problem}")
    )
    draft = from_arrays(path, arrays | {"edge_index": pairs.T, "num_nodes_list": node_counts.sum()}, options)
    labels = _read_if_present(raw / "graph-label.npz")
    draft.members = Members(node_counts, {name.replace("graph_label", "y"): array for name, array in labels.items()})
    return draft


def read_heterogeneous(raw: Path, options: ReadOptions) -> Draft:
    """Each file holds one attribute, with an array per type."""
    num_nodes = {}
    for node_type, counts in read_npz(raw / "num_nodes_dict.npz").items():
        if counts.size != 1:
            raise InputError(f"{raw} holds {counts.size:,} heterogeneous graphs, and only one can be read: save one")
        num_nodes[node_type] = whole_number(f"the number of {node_type} nodes in {raw}", counts.item(), 0)
    edges = {}
    for name, edge_index in read_npz(raw / "edge_index_dict.npz").items():
        edge_type = tuple(name.split("___"))
        if len(edge_type) != 3 or edge_index.ndim != 2 or len(edge_index) != 2:
            raise InputError(f"{quote(name)} in {raw} must be source___relation___destination, with two rows: fix it")
        edges[edge_type] = (edge_index[0], edge_index[1])
    require_graph_memory(raw, sum(num_nodes.values()), sum(len(src) for src, _ in edges.values()))

    attributes: dict[Any, dict[str, Array]] = {type_name: {} for type_name in (*num_nodes, *edges)}
    for path in sorted([*raw.glob("node[-_]*.npz"), *raw.glob("edge_*.npz")]):
        for name, rows in ({} if path.stem in _STRUCTURE_FILES else read_npz(path)).items():
            type_name = tuple(name.split("___")) if path.stem.startswith("edge") else name
            if type_name not in attributes:
                raise InputError(f"{path} has {quote(name)}, which is not a type of the graph: remove it")
            attributes[type_name][_ATTRIBUTE_NAMES.get(path.stem, path.stem)] = rows
    node_attrs, edge_attrs = ({name: attributes[name] for name in types} for types in (num_nodes, edges))
    structure = RawGraph(typed=True, edges=edges, num_nodes=num_nodes, attributes={})
    return Draft.from_attributes(structure, node_attrs, edge_attrs, options, notes=[])
