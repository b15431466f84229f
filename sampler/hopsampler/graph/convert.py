"""Converting PyG, DGL and SciPy objects to a `RawGraph`. Objects are duck-typed, so none of the three is imported."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hopsampler.errors import HopbenchWarning, InputError, flag, listing, quote
from hopsampler.graph import pyg_stores
from hopsampler.graph.pyg_stores import plain
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.graph.schema import EDGE, NODE

# Attributes by node type or edge type, and then by name.
Stores = dict[Any, dict[str, Any]]


def is_dgl(value: object) -> bool:
    return hasattr(value, "canonical_etypes") and hasattr(value, "ntypes")


def pyg_for_sampling(data: Any, weight: str | None, time: str | None) -> RawGraph:
    """A PyG graph's structure, with only the attributes that affect sampling: weights and times."""
    structure = pyg_stores.structure_of(data)
    attributes = pyg_stores.attributes_of(data, pyg_stores.infer_owners([data], weight))
    return replace(structure, attributes=sampling_fields(attributes.nodes, attributes.edges, weight, time))


def from_pyg(data: Any, weight: str | None, time: str | None) -> RawGraph:
    structure = pyg_stores.structure_of(data)
    attributes = pyg_stores.attributes_of(data, pyg_stores.infer_owners([data], weight))
    _warn_left_out(
        [*attributes.graph, *attributes.indices], "a graph holds only attributes with one row per node or edge"
    )
    return with_attributes(structure, attributes.nodes, attributes.edges, weight, time, features="x")


def from_pyg_member(data: Any, owners: pyg_stores.Owners) -> tuple[RawGraph, dict[str, Any]]:
    """One member of a collection, and its graph-level attributes."""
    structure = pyg_stores.structure_of(data)
    attributes = pyg_stores.attributes_of(data, owners)
    _warn_left_out(list(attributes.indices), "they hold ids, which a batch would have to renumber")
    raw_graph = with_attributes(structure, attributes.nodes, attributes.edges, weight=None, time=None, features="x")
    return raw_graph, _numeric_only(attributes.graph)


def from_dgl(graph: Any, weight: str | None, time: str | None, features: str) -> RawGraph:
    if not is_dgl(graph) or graph.is_block:
        raise InputError(f"expected a DGLGraph that is not a block, not {quote(graph)}")
    # These are DGL's names for the types of a homogeneous graph.
    typed = graph.ntypes != ["_N"] or graph.etypes != ["_E"]

    num_nodes = {}
    node_attrs: Stores = {}
    for dgl_type in graph.ntypes:
        node_type = dgl_type if typed else NODE
        num_nodes[node_type] = graph.num_nodes(dgl_type)
        node_attrs[node_type] = {name: plain(rows) for name, rows in graph.nodes[dgl_type].data.items()}

    edges = {}
    edge_attrs: Stores = {}
    for dgl_type in graph.canonical_etypes:
        edge_type = dgl_type if typed else EDGE
        src, dst = graph.edges(order="eid", etype=dgl_type)
        edges[edge_type] = (plain(src), plain(dst))
        edge_attrs[edge_type] = {name: plain(rows) for name, rows in graph.edges[dgl_type].data.items()}

    structure = RawGraph(typed, edges, num_nodes, attributes={})
    return with_attributes(structure, node_attrs, edge_attrs, weight, time, features)


def from_scipy(matrix: Any, weight: bool) -> RawGraph:
    if not hasattr(matrix, "tocoo") or len(matrix.shape) != 2:
        raise InputError(f"expected a SciPy sparse matrix, not {quote(matrix)}: use scipy.sparse.coo_array")
    entries = matrix.tocoo()
    num_rows, num_columns = matrix.shape
    attributes = {"weight": entries.data} if flag("weight", weight) else {"edge_attrs": {"value": entries.data}}
    return from_entries(entries.row, entries.col, num_rows, num_columns, attributes)


def from_entries(src: Any, dst: Any, rows: int, columns: int, attributes: Mapping[str, Any]) -> RawGraph:
    """The graph of a sparse matrix's entries. One that is not square gives node types "row" and "column"."""
    if rows == columns:
        return RawGraph.homogeneous(src, dst, rows, **attributes)
    edge_type = ("row", "to", "column")
    return RawGraph(
        typed=True,
        edges={edge_type: (src, dst)},
        num_nodes={"row": rows, "column": columns},
        attributes={field: {edge_type: values} for field, values in attributes.items()},
    )


def with_attributes(
    structure: RawGraph, nodes: Stores, edges: Stores, weight: str | None, time: str | None, features: str
) -> RawGraph:
    """Add named node and edge attributes to `structure`.

    `weight`, `time` and `features` name the attributes that fill those fields. The features are removed from `nodes`,
    and everything else that is numeric becomes `node_attrs` and `edge_attrs`.
    """
    attributes = sampling_fields(nodes, edges, weight, time)
    attributes["features"] = {}
    for node_type, store in nodes.items():
        attributes["features"][node_type] = plain(store.pop(features, None))
    attributes["node_attrs"] = {node_type: _numeric_only(store) for node_type, store in nodes.items()}
    attributes["edge_attrs"] = {edge_type: _numeric_only(store) for edge_type, store in edges.items()}
    return RawGraph(structure.typed, structure.edges, structure.num_nodes, attributes)


def _is_numeric(value: Any) -> bool:
    try:
        return hasattr(value, "is_cuda") or np.asarray(value).dtype.kind in "biufc"
    except (TypeError, ValueError, RuntimeError):
        return False


def _numeric_only(attributes: Mapping[str, Any]) -> dict[str, Any]:
    numeric = {name: plain(value) for name, value in attributes.items() if _is_numeric(value)}
    _warn_left_out([name for name in attributes if name not in numeric], "a graph holds only arrays of numbers")
    return numeric


def _warn_left_out(names: list[str], reason: str) -> None:
    if names:
        warnings.warn(f"{listing(names)} left out: {reason}", HopbenchWarning, stacklevel=2)


def sampling_fields(nodes: Stores, edges: Stores, weight: str | None, time: str | None) -> dict[str, Any]:
    """The fields `weight`, `time` and `node_time`, taken from the attributes with these names."""
    for field, name in (("weight", weight), ("time", time)):
        if not isinstance(name, str | None):
            raise InputError(f"{field} must be the name of an attribute, not {quote(name)}")
    weights = _scalars_by_type(edges, weight)
    edge_times = _scalars_by_type(edges, time)
    node_times = _scalars_by_type(nodes, time)
    if weight is not None and not weights:
        raise InputError(f"no edge attribute is named {quote(weight)}: name one that has one weight per edge")
    if time is not None and not edge_times and not node_times:
        raise InputError(
            f"no node or edge attribute is named {quote(time)}: name one that has one time per node or edge"
        )
    return {"weight": weights, "time": edge_times, "node_time": node_times}


def _scalars_by_type(stores: Stores, name: str | None) -> dict[Any, Any]:
    """The attribute `name` of each type that has it. A single column is flattened."""
    scalars = {}
    for type_name, store in stores.items():
        if name is not None and name in store:
            values = plain(store[name])
            scalars[type_name] = values[:, 0] if np.shape(values)[1:] == (1,) else values
    return scalars
