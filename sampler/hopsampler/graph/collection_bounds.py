"""The arrays that make a graph a collection: where each member begins, and the graph-level attributes.

`node_starts/N` and `edge_starts/N` hold each member's first node and first edge of type N, followed by the total.
`graph_attrs/NAME` has one row per member.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hopsampler.errors import InputError, counted, quote
from hopsampler.graph.arrays import Array, as_ids
from hopsampler.graph.attributes import as_rows, of_type
from hopsampler.graph.schema import EdgeType, Schema
from hopsampler.graph.store import Contents


def has_bounds(contents: Contents) -> bool:
    """Whether these are the arrays of a collection."""
    return "node_starts/0" in contents.arrays


def collection_arrays(
    schema: Schema, node_counts: Mapping[str, Any], edge_counts: Mapping[EdgeType, Any], graph_attrs: Mapping[str, Any]
) -> dict[str, Array]:
    """Validate the members' sizes and graph-level attributes, and return them as arrays by stored name."""
    arrays = {
        **_starts_by_type("node", schema.num_nodes, node_counts, schema.typed),
        **_starts_by_type("edge", schema.num_edges, edge_counts, schema.typed),
    }
    lengths = {len(starts) - 1 for starts in arrays.values()}
    if len(lengths) > 1:
        raise InputError(
            f"some counts are for {min(lengths):,} graphs and others for {max(lengths):,}: "
            "give one count per graph in every list"
        )
    (num_graphs,) = lengths
    for name, values in graph_attrs.items():
        label = f"graph_attrs[{quote(name)}]"
        rows = as_rows(values, label)
        if len(rows) != num_graphs:
            raise InputError(
                f"{label} has {counted(len(rows), 'row')}, but the collection has {counted(num_graphs, 'graph')}: "
                "give one row per graph"
            )
        arrays[f"graph_attrs/{name}"] = rows.astype(rows.dtype.newbyteorder("<"), order="C")
    return arrays


def _starts_by_type(
    unit: str, totals: Mapping[Any, int], counts_by_type: Mapping[Any, Any], typed: bool
) -> dict[str, Array]:
    """The `node_starts/N` or `edge_starts/N` arrays, for a `unit` of "node" or "edge"."""
    arrays = {}
    for number, (type_name, total) in enumerate(totals.items()):
        label = f"num_{unit}s{of_type(typed, type_name)}"
        counts = as_ids(counts_by_type.get(type_name, []), label)
        if not len(counts) or counts.min() < 0 or sum(counts.tolist()) != total:
            raise InputError(f"{label} must have one count per graph, and the counts must add up to {total:,}")
        arrays[f"{unit}_starts/{number}"] = np.cumsum(np.append(0, counts.astype(np.int64)), dtype="<i8")
    return arrays


def check_edges_stay_within_members(contents: Contents) -> None:
    """Raise if an edge has an endpoint outside the member that the edge belongs to."""
    schema, arrays = contents.schema, contents.arrays
    for number, (src_type, _, dst_type) in enumerate(schema.edge_types):
        first_edge, end_edge = schema.edge_starts[number : number + 2]
        edge_counts = np.diff(arrays[f"edge_starts/{number}"])
        member_of_edge = np.repeat(np.arange(len(edge_counts)), edge_counts)
        for column, node_type in (("src", src_type), ("dst", dst_type)):
            endpoints = arrays[column][first_edge:end_edge]
            node_starts = arrays[f"node_starts/{schema.node_number(node_type)}"]
            is_outside = (endpoints < node_starts[member_of_edge]) | (endpoints >= node_starts[member_of_edge + 1])
            if is_outside.any():
                edge = int(is_outside.argmax())
                raise InputError(
                    f"edge {edge} belongs to graph {member_of_edge[edge]}, but its endpoint {endpoints[edge]} does "
                    "not: keep each graph's nodes and edges together, and check the counts"
                )
