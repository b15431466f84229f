"""Reads named NumPy arrays, from an .npz file or a folder of .npy files, and SciPy's sparse .npz files."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hopsampler.errors import InputError, listing, quote, whole_number
from hopsampler.graph.arrays import Array, as_ids
from hopsampler.graph.convert import from_entries
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.graph.schema import EDGE, NODE
from hopsampler.readers.assembly import GraphAssembler
from hopsampler.readers.draft import Draft, Source
from hopsampler.readers.options import ReadOptions
from hopsampler.readers.progress import OUT_OF_MEMORY_FIX, require_graph_memory
from hopsampler.readers.tables.columnar import array_table
from hopsampler.readers.tables.npy import ZIP_MAGIC, read_npy, read_npz
from hopsampler.readers.tables.text_lines import first_bytes
from hopsampler.system.limits import require_memory

# The array names that are recognized, in order of preference.
_EDGE_INDEX_NAMES = ("edge_index", "edges")
_ENDPOINT_NAMES = (("src", "dst"), ("row", "col"), ("source", "target"))
_FEATURE_NAMES = ("x", "features", "feat", "node_feat", "node_features")
_NODE_COUNT_NAMES = ("num_nodes", "num_nodes_list")
_CSR_FIELDS = ("data", "indices", "indptr", "shape")


def find(path: Path, options: ReadOptions) -> Source | None:
    if not path.is_dir():
        if not first_bytes(path).startswith(ZIP_MAGIC):
            return None
        return Source([path], lambda: _read_archive(path, options))
    files = sorted(path.glob("[!.]*.npy"))
    # A single array, or one array per split, is left to the table reader.
    if len(files) < 2 or {"train", "test"} <= {file.stem for file in files}:
        return None
    return Source(files, lambda: from_arrays(path, {file.stem: read_npy(file) for file in files}, options))


def _read_archive(path: Path, options: ReadOptions) -> Draft:
    """The Amazon and Coauthor graphs have CSR matrices named `adj` and `attr`, beside pickles of their class names."""
    stored = read_npz(path, partial(re.fullmatch, rf"(adj|attr)(_|_matrix\.)({'|'.join(_CSR_FIELDS)})"))
    parts = {name.replace("_matrix.", "_"): array for name, array in stored.items()}
    if not all(f"adj_{field}" in parts for field in _CSR_FIELDS):
        return from_arrays(path, read_npz(path), options)

    import scipy.sparse

    def csr(name: str) -> Any:
        data, indices, offsets, shape = (parts[f"{name}_{field}"] for field in _CSR_FIELDS)
        return scipy.sparse.csr_array((data, indices, offsets), shape=tuple(shape))

    draft = _from_sparse_matrix(path, parts["adj_shape"], parts["adj_data"], lambda: csr("adj"), options)
    dense = read_npz(path, ("attr_matrix", "labels").__contains__)
    if "attr_data" in parts:
        with _as_matrix_errors(path):
            require_memory(8 * math.prod(parts["attr_shape"].tolist()), f"{path}'s features", OUT_OF_MEMORY_FIX)
            dense["attr_matrix"] = _validated(csr("attr")).astype(np.float32).toarray()
    attributes = {
        "features": dense.get("attr_matrix"),
        "node_attrs": {"y": dense["labels"]} if "labels" in dense else None,
    }
    node_type = next(iter(draft.raw_graph.num_nodes))
    by_type = {field: {node_type: values} for field, values in attributes.items() if values is not None}
    draft.raw_graph = replace(draft.raw_graph, attributes={**draft.raw_graph.attributes, **by_type})
    return draft


def from_arrays(path: Path, arrays: dict[str, Array], options: ReadOptions) -> Draft:
    """Make a graph from named arrays.

    If they include features or a node count, the ids are row indices. Otherwise the arrays are the columns of an edge
    table, whose ids are renumbered.
    """
    if {"format", "shape", "data"} <= arrays.keys():
        import scipy.sparse

        return _from_sparse_matrix(path, arrays["shape"], arrays["data"], lambda: scipy.sparse.load_npz(path), options)
    contents = listing(arrays) or "no arrays"
    if any(name.endswith(("indptr", "rowptr", "colptr")) for name in arrays):
        raise InputError(
            f"{path} contains {contents}, which may be CSR or CSC: save the matrix with scipy.sparse.save_npz"
        )
    edge_index = _pop_first(arrays, _EDGE_INDEX_NAMES)
    if edge_index is not None:
        if edge_index.ndim != 2 or 2 not in edge_index.shape:
            raise InputError(f"the edges in {path} have shape {quote(edge_index.shape)}: save them as (2, num_edges)")
        src, dst = edge_index if len(edge_index) == 2 else edge_index.T
        arrays = {"src": src, "dst": dst} | arrays
    if arrays.keys() & {*_FEATURE_NAMES, *_NODE_COUNT_NAMES}:
        return _from_row_indices(path, arrays, options, contents)
    return _from_columns(path, arrays, options, contents)


def _pop_first(arrays: dict[str, Array], names: tuple[str, ...]) -> Array | None:
    for name in names:
        if name in arrays:
            return arrays.pop(name)
    return None


def _from_row_indices(path: Path, arrays: dict[str, Array], options: ReadOptions, contents: str) -> Draft:
    options.allow_general_and(("weight", "time"), f"{path} has features or a node count, and its ids are row indices")
    endpoint_names = next((names for names in _ENDPOINT_NAMES if set(names) <= arrays.keys()), None)
    if endpoint_names is None:
        raise InputError(f"{path} contains {contents}, but no edges: name them edge_index, or src and dst")
    src, dst = (as_ids(arrays.pop(name), f"{name} in {path}") for name in endpoint_names)
    if len(src) != len(dst):
        raise InputError(f"{path} has {len(src):,} sources and {len(dst):,} destinations: save one of each per edge")

    node_attrs = {}
    features = _pop_first(arrays, _FEATURE_NAMES)
    if features is not None:
        node_attrs["x"] = features
    declared_counts = [arrays.pop(name) for name in _NODE_COUNT_NAMES if name in arrays]
    if declared_counts:
        count = declared_counts[0].item() if declared_counts[0].size == 1 else declared_counts[0]
    else:
        count = len(np.atleast_1d(node_attrs["x"]))
    num_nodes = whole_number(f"num_nodes in {path}", count, 0)
    require_graph_memory(path, num_nodes, src.size)

    # The other arrays become attributes, by their length. If that fits both nodes and edges, the name decides.
    edge_attrs = {}
    ignored = []
    for name, array in arrays.items():
        is_numeric = array.dtype.kind in "biuf"
        fits_nodes = is_numeric and array.shape[:1] == (num_nodes,)
        fits_edges = is_numeric and array.shape[:1] == (src.size,)
        if fits_edges and (not fits_nodes or name.startswith(("edge", "weight"))):
            edge_attrs[name] = array
        elif fits_nodes and not name.startswith("num_"):
            node_attrs[name] = array
        else:
            ignored.append(name)
    notes = [f"NumPy arrays: {contents}"]
    if ignored:
        notes.append(f"ignored {listing(ignored)}")
    structure = RawGraph.homogeneous(src, dst, num_nodes)
    return Draft.from_attributes(structure, {NODE: node_attrs}, {EDGE: edge_attrs}, options, notes)


def _from_columns(path: Path, arrays: dict[str, Array], options: ReadOptions, contents: str) -> Draft:
    """The table's columns are the 1-D arrays that are as long as the sources, or else as long as the longest."""
    vectors = {name: array for name, array in arrays.items() if array.ndim == 1}
    src_names = [name for name in (options.src, *(src_name for src_name, _ in _ENDPOINT_NAMES)) if name in vectors]
    num_edges = len(vectors[str(src_names[0])]) if src_names else max(map(len, vectors.values()), default=0)
    columns = {name: array for name, array in vectors.items() if len(array) == num_edges}
    endpoints_differ_in_shape = any(
        (src_name in columns) != (dst_name in columns)
        for src_name, dst_name in _ENDPOINT_NAMES
        if src_name in arrays and dst_name in arrays
    )
    if len(columns) < 2 or endpoints_differ_in_shape:
        raise InputError(f"{path} contains {contents}, but no edges: save edge_index, or src and dst of equal length")

    assembler = GraphAssembler()
    table = array_table(path, list(columns), list(columns.values()), f"NumPy arrays: {contents}")
    assembler.add_edges([table], options)
    if ignored := [name for name in arrays if name not in columns]:
        assembler.notes.append(f"ignored {listing(ignored)} (to read attributes, add an array num_nodes or x)")
    return assembler.draft()


@contextmanager
def _as_matrix_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, KeyError, AttributeError, ArithmeticError, NotImplementedError, OSError) as error:
        raise InputError(f"{path} is not a valid sparse matrix ({str(error)[:200]}): save it again") from error


def _validated(matrix: Any) -> Any:
    """Converting an invalid matrix could read out of bounds."""
    if hasattr(matrix, "check_format"):
        matrix.check_format()
    return matrix


def _from_sparse_matrix(path: Path, shape: Array, data: Array, load: Callable[[], Any], options: ReadOptions) -> Draft:
    options.allow_general_and((), f"{path} is a sparse matrix")
    with _as_matrix_errors(path):
        num_rows, num_columns = map(int, shape)
        require_graph_memory(path, max(num_rows, num_columns), data.size, values_per_edge=1)
        entries = _validated(load()).tocoo()

    notes = ["a SciPy sparse matrix: entry (i, j) is an edge from node i to node j"]
    attributes = {}
    values = entries.data
    if values.dtype.kind in "iuf" and (np.isfinite(values) & (values >= 0)).all():
        attributes["weight"] = values
        notes.append("the values are used as edge weights")
    else:
        notes.append("ignored the values, since weights must be finite numbers of 0 or more")
    return Draft(from_entries(entries.row, entries.col, num_rows, num_columns, attributes), notes)
