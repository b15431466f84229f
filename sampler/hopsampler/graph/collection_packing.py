"""Concatenating small graphs into one, after validating that they all have the same types and attributes."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from hopsampler.errors import InputError, listing, quote
from hopsampler.graph import convert, pyg_stores
from hopsampler.graph.arrays import Array, dtype_name
from hopsampler.graph.attributes import (
    EDGE_FIELDS,
    NODE_FIELDS,
    ROW_FIELDS,
    as_rows,
    checked_attributes,
    named_arrays,
    require_one_precision,
    split_name,
)
from hopsampler.graph.build import checked_edges
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.graph.schema import EdgeType, Schema
from hopsampler.graph.store import Contents


class PackedGraphs(NamedTuple):
    graph: RawGraph  # the disjoint union of the members
    node_counts: dict[str, Array]  # by type, with one count per member
    edge_counts: dict[EdgeType, Array]
    graph_attrs: dict[str, Array]


class _Attribute(NamedTuple):
    label: str  # how error messages refer to it
    rows: Array


class _Member(NamedTuple):
    """One validated small graph."""

    schema: Schema
    edges: dict[EdgeType, tuple[Array, Array]]
    attributes: dict[str, _Attribute]  # by stored name


def list_members(graphs: Iterable[Any]) -> list[Any]:
    """The user's graphs as a list that is not empty. A dataset that only has `__getitem__` is accepted too."""
    if not isinstance(graphs, Iterable) and not hasattr(graphs, "__getitem__"):
        raise InputError(f"expected a list of graphs, not {quote(graphs)}")
    members = list(graphs)
    if not members:
        raise InputError("a collection needs at least one graph")
    return members


def pack(graphs: list[Any]) -> PackedGraphs:
    """Concatenate graphs, each of which is a `RawGraph`, a dict of `from_edges` arguments, or a PyG or DGL graph."""
    members = _checked_members(graphs)
    schema = members[0].schema
    arrays = _concatenate_attributes(members)
    node_counts = {
        node_type: np.array([member.schema.num_nodes[node_type] for member in members])
        for node_type in schema.node_types
    }
    edge_counts = {
        edge_type: np.array([member.schema.num_edges[edge_type] for member in members])
        for edge_type in schema.edge_types
    }
    edges = {}
    for edge_type in schema.edge_types:
        src_type, _, dst_type = edge_type
        src_arrays, dst_arrays = zip(*(member.edges[edge_type] for member in members), strict=True)
        edges[edge_type] = (
            _concatenate_ids(src_arrays, node_counts[src_type], edge_counts[edge_type]),
            _concatenate_ids(dst_arrays, node_counts[dst_type], edge_counts[edge_type]),
        )
    union = RawGraph(
        typed=schema.typed,
        edges=edges,
        num_nodes={node_type: int(counts.sum()) for node_type, counts in node_counts.items()},
        attributes=_raw_attributes(schema, arrays),
    )
    return PackedGraphs(union, node_counts, edge_counts, graph_attrs=named_arrays(arrays, "graph_attrs/"))


def slice_attributes(
    contents: Contents, node_ranges: Mapping[str, slice], edge_ranges: Mapping[EdgeType, slice]
) -> dict[str, Any]:
    """The attributes of these ranges of a graph's nodes and edges, in the form that `RawGraph` holds."""
    sliced = {}
    for name, array in contents.arrays.items():
        field, number, _ = split_name(name)
        if field in NODE_FIELDS:
            sliced[name] = array[node_ranges[contents.schema.node_types[number]]]
        elif field in EDGE_FIELDS:
            sliced[name] = array[edge_ranges[contents.schema.edge_types[number]]]
    return _raw_attributes(contents.schema, sliced)


def _checked_members(graphs: list[Any]) -> list[_Member]:
    pyg_owners = pyg_stores.infer_owners([graph for graph in graphs if pyg_stores.is_pyg(graph)])
    members: list[_Member] = []
    for number, graph in enumerate(graphs):
        try:
            member = _checked_member(graph, pyg_owners)
        except InputError as error:
            raise InputError(f"graph {number}: {error}") from None
        if members and (differing := _type_names(member.schema) ^ _type_names(members[0].schema)):
            raise InputError(
                f"graphs 0 and {number} differ in their types ({listing(differing)}): give all graphs the same types"
            )
        members.append(member)
    return members


def _checked_member(graph: Any, pyg_owners: pyg_stores.Owners) -> _Member:
    raw_graph, graph_attrs = _read_member(graph, pyg_owners)
    schema, edges = checked_edges(raw_graph)
    attributes = {
        name: _Attribute(label, rows) for name, label, rows in checked_attributes(schema, raw_graph.attributes)
    }
    for name, value in graph_attrs.items():
        attributes[f"graph_attrs/{name}"] = _Attribute(quote(name), _as_one_row(value, name))
    return _Member(schema, edges, attributes)


def _read_member(graph: Any, pyg_owners: pyg_stores.Owners) -> tuple[RawGraph, dict[str, Any]]:
    """A member as a `RawGraph`, and its graph-level attributes."""
    if isinstance(graph, RawGraph):
        return graph, {}
    if pyg_stores.is_pyg(graph):
        return convert.from_pyg_member(graph, pyg_owners)
    if convert.is_dgl(graph):
        return convert.from_dgl(graph, weight=None, time=None, features="feat"), {}
    if isinstance(graph, Mapping) and {"src", "dst"} <= set(graph):
        return RawGraph.homogeneous(**{str(name): value for name, value in graph.items()}), {}
    raise InputError(f"expected a Graph, a dict with src and dst, or a PyG or DGL graph, not {quote(graph)}")


def _type_names(schema: Schema) -> set[Any]:
    return {*schema.node_types, *schema.edge_types} if schema.typed else set()


def _as_one_row(value: Any, name: str) -> Array:
    """A graph-level attribute with a first dimension of 1. In PyG it may or may not have that dimension already."""
    rows = as_rows(value[None] if hasattr(value, "shape") else [value], quote(name))
    return rows[0] if rows.shape[1:2] == (1,) else rows


def _concatenate_ids(id_arrays: tuple[Array, ...], node_counts: Array, edge_counts: Array) -> Array:
    """One endpoint of all members' edges, with each member's ids shifted past the nodes of the earlier members."""
    first_nodes = node_counts.cumsum() - node_counts
    ids: Array = np.concatenate(id_arrays, dtype=np.int64, casting="unsafe") + np.repeat(first_nodes, edge_counts)
    return ids


def _concatenate_attributes(members: list[_Member]) -> dict[str, Array]:
    """Each attribute of all members, by stored name."""
    concatenated = {}
    for name in dict.fromkeys(name for member in members for name in member.attributes):
        by_member = _attribute_by_member(members, name)
        # An empty array has whatever dtype and width its maker chose, so it counts only if all are empty.
        nonempty = {number: attribute for number, attribute in by_member.items() if len(attribute.rows)}
        if name.startswith((*ROW_FIELDS, "graph_attrs")):
            _require_same_row_format(nonempty)
        arrays = [attribute.rows for attribute in nonempty.values()] or [by_member[0].rows]
        if name.startswith(("time", "node_time")):
            require_one_precision(arrays)
        concatenated[name] = np.concatenate(arrays)
    return concatenated


def _attribute_by_member(members: list[_Member], name: str) -> dict[int, _Attribute]:
    """One attribute by member number. Raises if some member lacks it."""
    by_member = {number: member.attributes[name] for number, member in enumerate(members) if name in member.attributes}
    if len(by_member) < len(members):
        lacking = next(number for number in range(len(members)) if number not in by_member)
        having = min(by_member)
        raise InputError(
            f"graph {lacking} lacks {by_member[having].label}, which graph {having} has: give it to all graphs"
        )
    return by_member


def _require_same_row_format(by_member: dict[int, _Attribute]) -> None:
    if not by_member:
        return
    first_number = min(by_member)
    first_rows = by_member[first_number].rows
    for number, (label, rows) in by_member.items():
        if rows.dtype != first_rows.dtype or rows.shape[1:] != first_rows.shape[1:]:
            raise InputError(
                f"graph {number} has {label} as {_describe_row(rows)}, and graph {first_number} as "
                f"{_describe_row(first_rows)}: give all graphs the same width and dtype"
            )


def _describe_row(rows: Array) -> str:
    """For example `3 × 2 float32`, or `one int64`."""
    shape = " × ".join(map(str, rows.shape[1:])) or "one"
    return f"{shape} {dtype_name(rows.dtype)}"


def _raw_attributes(schema: Schema, arrays: Mapping[str, Array]) -> dict[str, Any]:
    """Regroup stored node and edge attributes as `RawGraph` holds them: by field, by type, and then by name."""
    attributes: dict[str, Any] = {}
    for name, array in arrays.items():
        field, number, attribute_name = split_name(name)
        if field not in NODE_FIELDS and field not in EDGE_FIELDS:
            continue
        type_name = schema.node_types[number] if field in NODE_FIELDS else schema.edge_types[number]
        values_by_type = attributes.setdefault(field, {})
        if attribute_name:
            values_by_type.setdefault(type_name, {})[attribute_name] = array
        else:
            values_by_type[type_name] = array
    return attributes
