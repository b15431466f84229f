"""Laying small graphs end to end, after checking that they all have the same fields."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hopbench.errors import InputError, listing, quote
from hopbench.graphs import convert, pyg_stores
from hopbench.graphs.arrays import Array, dtype_name
from hopbench.graphs.attributes import (
    EDGE_FIELDS,
    NODE_FIELDS,
    ROW_FIELDS,
    as_rows,
    checked_attributes,
    require_one_precision,
    split_name,
)
from hopbench.graphs.build import checked_edges
from hopbench.graphs.graph import Graph
from hopbench.graphs.parts import Parts
from hopbench.graphs.schema import EdgeType, Schema

# A graph's attributes by their stored names, each with how a message refers to it.
_Fields = dict[str, tuple[str, Array]]


def parts_of(graph: Graph, nodes: Mapping[str, slice], edges: Mapping[EdgeType, slice]) -> Parts:
    """These runs of a graph's nodes and edges, with the nodes numbered from 0."""
    ends = {
        kind: [ids[own] - nodes[name].start for ids, name in zip(graph.edges(kind), kind[::2], strict=True)]
        for kind, own in edges.items()
    }
    arrays = {}
    for name, array in graph.contents.arrays.items():
        if key := _field_and_type(graph.schema, name):
            arrays[name] = array[nodes[key[1]] if key[0] in NODE_FIELDS else edges[key[1]]]
    counts = {name: own.stop - own.start for name, own in nodes.items()}
    return Parts(graph.typed, ends, counts, _by_field(graph.schema, arrays))


def pack(graphs: Iterable[Any]) -> tuple[Parts, dict[str, Any], dict[EdgeType, Any], dict[str, Array]]:
    """The graphs as one, their counts of nodes and of edges by type, and the attributes of whole graphs."""
    if not isinstance(graphs, Iterable) and not hasattr(graphs, "__getitem__"):
        raise InputError(f"expected a list of graphs, not {quote(graphs)}")
    if not (members := list(graphs)):
        raise InputError("a collection needs at least one graph")
    owners = pyg_stores.owners_in([member for member in members if pyg_stores.is_pyg(member)])
    schemas: list[Schema] = []
    ends, fields = [], []
    for number, member in enumerate(members):
        try:
            parts, whole = _read(member, owners)
            schema, pairs = checked_edges(parts)
            own = {name: (label, rows) for name, label, rows in checked_attributes(schema, parts.attributes)}
            own |= {f"graph_attrs/{name}": (quote(name), _one_row(value, name)) for name, value in whole.items()}
        except InputError as error:
            raise InputError(f"graph {number}: {error}") from None
        if schemas and (odd := _types(schema) ^ _types(schemas[0])):
            raise InputError(f"graphs 0 and {number} differ in their types ({listing(odd)}): give all the same ones")
        schemas.append(schema)
        ends.append(pairs)
        fields.append(own)

    first, joined = schemas[0], _joined(fields)
    node_counts = {name: np.array([each.num_nodes[name] for each in schemas]) for name in first.node_types}
    edge_counts = {kind: np.array([each.num_edges[kind] for each in schemas]) for kind in first.edge_types}
    edges = {
        kind: [
            np.concatenate([pairs[kind][end] for pairs in ends], dtype=np.int64, casting="unsafe")
            + np.repeat(node_counts[name].cumsum() - node_counts[name], edge_counts[kind])
            for end, name in enumerate(kind[::2])
        ]
        for kind in first.edge_types
    }
    totals = {name: int(counts.sum()) for name, counts in node_counts.items()}
    whole = {name.partition("/")[2]: rows for name, rows in joined.items() if name.startswith("graph_attrs/")}
    return Parts(first.typed, edges, totals, _by_field(first, joined)), node_counts, edge_counts, whole


def _types(schema: Schema) -> set[Any]:
    return {*schema.node_types, *schema.edge_types} if schema.typed else set()


def _read(member: Any, owners: pyg_stores.Owners) -> tuple[Parts, dict[str, Any]]:
    """A member's parts, and its attributes as a whole."""
    if isinstance(member, Graph):
        nodes = {name: slice(0, count) for name, count in member.schema.num_nodes.items()}
        return parts_of(member, nodes, dict.fromkeys(member.edge_types, slice(None))), {}
    if pyg_stores.is_pyg(member):
        return convert.from_small_pyg(member, owners)
    if convert.is_dgl(member):
        return convert.from_dgl(member, None, None, "feat"), {}
    if isinstance(member, Mapping) and {"src", "dst"} <= set(member):
        return Parts.plain(**{str(name): value for name, value in member.items()}), {}
    raise InputError(f"expected a Graph, a dict with src and dst, or a graph of PyG or DGL, not {quote(member)}")


def _one_row(value: Any, name: str) -> Array:
    """PyG gives a graph's attribute a first dimension of 1, or none."""
    rows = as_rows(value[None] if hasattr(value, "shape") else [value], quote(name))
    return rows[0] if rows.shape[1:2] == (1,) else rows


def _joined(members: list[_Fields]) -> dict[str, Array]:
    """Each field of all graphs. In a graph with no rows, it may have any form."""
    joined = {}
    for name in dict.fromkeys(name for fields in members for name in fields):
        given = [(number, *fields[name]) for number, fields in enumerate(members) if name in fields]
        if len(given) < len(members):
            lacking = next(number for number, fields in enumerate(members) if name not in fields)
            raise InputError(f"graph {lacking} lacks {given[0][1]}, which graph {given[0][0]} has: give it to all")
        filled = [each for each in given if len(each[2])] or given[:1]
        for number, label, rows in filled[1:] if name.startswith((*ROW_FIELDS, "graph_attrs")) else ():
            if (rows.dtype, rows.shape[1:]) != (filled[0][2].dtype, filled[0][2].shape[1:]):
                raise InputError(
                    f"graph {number} has {label} as {_form(rows)}, and graph {filled[0][0]} as "
                    f"{_form(filled[0][2])}: give all graphs the same width and dtype"
                )
        if name.startswith(("time", "node_time")):
            require_one_precision([rows for _, _, rows in filled])
        joined[name] = np.concatenate([rows for _, _, rows in filled])
    return joined


def _form(rows: Array) -> str:
    return f"{' × '.join(map(str, rows.shape[1:])) or 'one'} {dtype_name(rows.dtype)}"


def _field_and_type(schema: Schema, name: str) -> tuple[str, Any] | None:
    """What a stored array is an attribute of, or None if it is none."""
    field, number, _ = split_name(name)
    if field not in (*NODE_FIELDS, *EDGE_FIELDS):
        return None
    return field, (schema.node_types if field in NODE_FIELDS else schema.edge_types)[number]


def _by_field(schema: Schema, arrays: Mapping[str, Array]) -> dict[str, Any]:
    """Stored arrays as the attributes that `Parts` holds."""
    attributes: dict[str, Any] = {}
    for name, array in arrays.items():
        if key := _field_and_type(schema, name):
            own, (field, kind) = name.split("/", 2)[2:], key
            if own:
                attributes.setdefault(field, {}).setdefault(kind, {})[own[0]] = array
            else:
                attributes.setdefault(field, {})[kind] = array
    return attributes
