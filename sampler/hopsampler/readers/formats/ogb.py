"""Reads the raw folder of an Open Graph Benchmark (OGB) dataset, as the `ogb` package does."""

import csv
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hopsampler.errors import InputError, counted, listing, quote
from hopsampler.graph.arrays import Array
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.graph.schema import EDGE, NODE
from hopsampler.readers.draft import Draft, Members, Source
from hopsampler.readers.formats import ogb_binary
from hopsampler.readers.options import ReadOptions
from hopsampler.readers.progress import require_graph_memory
from hopsampler.readers.tables.number_grid import read_grid, read_integer_grid, require_row_count
from hopsampler.readers.tables.table import RowError
from hopsampler.readers.tables.text_lines import TextFile, line_error

# OGB's file names, and the attribute names that PyG gives them.
_ATTRIBUTE_NAMES = {"node-feat": "x", "node-label": "y", "edge-feat": "edge_attr", "graph-label": "y"}


def find(folder: Path, options: ReadOptions) -> Source | None:
    for raw in (folder / "raw", folder if folder.name else folder.absolute()):
        if _csv_path(raw, "num-node-dict").exists():
            return _source(raw, options, _read_heterogeneous)
        if _csv_path(raw, "num-node-list").exists():
            return _source(raw, options, _read_homogeneous)
        if (raw / "edge_index_dict.npz").exists():
            return _source(raw, options, ogb_binary.read_heterogeneous)
        if raw.name == "raw" and (raw / "data.npz").exists():
            return _source(raw, options, ogb_binary.read_homogeneous)
    return None


def _source(raw: Path, options: ReadOptions, read: Callable[[Path, ReadOptions], Draft]) -> Source:
    options.allow_general_and(("weight", "time"), f"{raw} is an OGB folder")

    def read_with_notes() -> Draft:
        draft = read(raw, options)
        notes = ["an OGB raw folder (--seeds reads its splits)"]
        if not options.undirected:
            notes.append("the folder does not say whether the graph is undirected (if it is, use --undirected)")
        draft.notes = notes + draft.notes
        return draft

    paths = (*raw.glob("*"), *raw.glob("*/*/*"))  # rglob would not follow a symbolic link to a folder
    return Source(sorted(path for path in paths if path.name.endswith((".csv", ".csv.gz", ".npz"))), read_with_notes)


def _csv_path(folder: Path, name: str) -> Path:
    """Return NAME.csv.gz, or NAME.csv if only that exists."""
    compressed = folder / f"{name}.csv.gz"
    uncompressed = folder / f"{name}.csv"
    return uncompressed if not compressed.exists() and uncompressed.exists() else compressed


def _read_counts(path: Path) -> Array:
    rows, _ = read_integer_grid(path, [2**40], "count")
    return rows[:, 0].astype(np.int64)


def _read_attributes(folder: Path, domain: str, num_rows: int) -> dict[str, Array]:
    """Read files such as `node-feat`, `node-label` and `node_year`, as int64 if possible and otherwise as float32.

    `domain` is "node", "edge" or "graph".
    """
    names = {path.name.partition(".")[0] for path in folder.glob(f"{domain}[-_]*.csv*")}
    if "___" in folder.name:  # each relation has a folder, so this would be one value repeated
        names.discard("edge_reltype")
    attributes = {}
    for name in sorted(names):
        path = _csv_path(folder, name)
        rows, _ = read_grid(path)
        require_row_count(path, len(rows), num_rows, domain)
        attributes[_ATTRIBUTE_NAMES.get(name, name)] = rows if rows.dtype.kind == "f" else rows.astype(np.int64)
    return attributes


def _read_edges(folder: Path, num_src_nodes: int, num_dst_nodes: int) -> tuple[Array, Array | None, RowError]:
    """Return the (source, destination) pairs, the number of edges per graph if it is given, and the pairs' errors."""
    counts_path = _csv_path(folder, "num-edge-list")
    edges_per_graph = _read_counts(counts_path) if counts_path.exists() else None
    num_edges = 0 if edges_per_graph is None else sum(edges_per_graph.tolist())  # Python's integers cannot overflow
    require_graph_memory(folder, max(num_src_nodes, num_dst_nodes), num_edges)
    path = _csv_path(folder, "edge")
    pairs, row_error = read_integer_grid(path, [num_src_nodes - 1, num_dst_nodes - 1], "node")
    if edges_per_graph is not None:
        require_row_count(path, len(pairs), num_edges, "edge")
    return pairs, edges_per_graph, row_error


def _read_homogeneous(raw: Path, options: ReadOptions) -> Draft:
    """Read one homogeneous graph, or a collection of them."""
    nodes_per_graph = _read_counts(_csv_path(raw, "num-node-list"))
    num_graphs = len(nodes_per_graph)
    num_nodes = sum(nodes_per_graph.tolist())
    pairs, edges_per_graph, row_error = _read_edges(raw, num_nodes, num_nodes)
    if num_graphs > 1:
        num_counts = 0 if edges_per_graph is None else len(edges_per_graph)
        require_row_count(_csv_path(raw, "num-edge-list"), num_counts, num_graphs, "graph")
        assert edges_per_graph is not None
        pairs = ogb_binary.to_global_ids(pairs, nodes_per_graph, edges_per_graph, row_error)

    node_attrs = {NODE: _read_attributes(raw, "node", num_nodes)}
    edge_attrs = {EDGE: _read_attributes(raw, "edge", len(pairs))}
    structure = RawGraph.homogeneous(pairs[:, 0], pairs[:, 1], num_nodes)
    draft = Draft.from_attributes(structure, node_attrs, edge_attrs, options, notes=[])
    if num_graphs > 1:
        try:
            graph_attrs = _read_attributes(raw, "graph", num_graphs)
        except InputError as error:  # as in ogbg-code2, whose labels are words
            graph_attrs = {}
            draft.notes.append(f"ignored the graph labels: {error}")
        draft.members = Members(nodes_per_graph, graph_attrs)
    return draft


def _read_heterogeneous(raw: Path, options: ReadOptions) -> Draft:
    num_nodes = _read_node_counts(_csv_path(raw, "num-node-dict"))
    relations = raw / "relations"
    edges = {}
    edge_attrs = {}
    for folder in sorted(path for path in relations.glob("[!.]*") if path.is_dir()):
        edge_type = tuple(folder.name.split("___"))
        if len(edge_type) != 3 or not {edge_type[0], edge_type[2]} <= num_nodes.keys():
            raise InputError(
                f"{folder} is not named source___relation___destination, with node types from {listing(num_nodes)}: "
                "rename it"
            )
        pairs, _, _ = _read_edges(folder, num_nodes[edge_type[0]], num_nodes[edge_type[2]])
        edges[edge_type] = (pairs[:, 0], pairs[:, 1])
        edge_attrs[edge_type] = _read_attributes(folder, "edge", len(pairs))

    type_list = _csv_path(raw, "triplet-type-list")
    if type_list.exists():
        missing = {tuple(row) for row in _read_small_csv(type_list)} - edges.keys()
        if missing:
            raise InputError(
                f"{relations} lacks {quote('___'.join(min(missing)))}, which {type_list.name} lists: add it"
            )
    if not edges:
        raise InputError(f"{relations} has no folder of edges: unzip the dataset again")

    require_graph_memory(raw, sum(num_nodes.values()), num_edges=0)
    node_attrs = {}
    for node_type, count in num_nodes.items():
        features = _read_attributes(raw / "node-feat" / node_type, "node", count)
        labels = _read_attributes(raw / "node-label" / node_type, "node", count)
        node_attrs[node_type] = features | labels
    structure = RawGraph(typed=True, edges=edges, num_nodes=num_nodes, attributes={})
    return Draft.from_attributes(structure, node_attrs, edge_attrs, options, notes=[])


def _read_small_csv(path: Path) -> list[list[str]]:
    lines = [line for line in TextFile(path).first_lines().text.to_pylist() if line]
    return [[field.strip() for field in row] for row in csv.reader(lines)]


def _read_node_counts(path: Path) -> dict[str, int]:
    rows = _read_small_csv(path)
    if len(rows) != 2:
        raise InputError(
            f"{path} has {counted(len(rows), 'line')}: it needs one line of node types and one of counts, for one graph"
        )
    node_types, counts = rows
    if len(node_types) != len(counts) or not all(count.isdecimal() and len(count) < 19 for count in counts):
        raise line_error(path, 2, f"{quote(','.join(counts))} is not one count per node type: fix the row")
    return dict(zip(node_types, map(int, counts), strict=True))
