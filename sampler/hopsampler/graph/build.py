"""Validating a `RawGraph`, and copying its edges and attributes into the arrays that a `Graph` holds."""

from typing import Any

import numpy as np

from hopsampler.errors import InputError, counted, quote, whole_number
from hopsampler.graph.arrays import Array, as_ids, check_range
from hopsampler.graph.attributes import as_rows, attribute_arrays, by_type, of_type
from hopsampler.graph.index import IndexTypes, build_index, bytes_to_build
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.graph.schema import EdgeType, Schema
from hopsampler.system.limits import require_memory

# `(src, dst)` by edge type.
_Edges = dict[EdgeType, tuple[Array, Array]]


def build_arrays(raw_graph: RawGraph) -> tuple[Schema, dict[str, Array]]:
    """A graph's schema, and its attributes, edge list and index by stored name."""
    schema, edges = checked_edges(raw_graph)
    num_nodes = sum(schema.num_nodes.values())
    num_edges = schema.edge_starts[-1]
    require_memory(
        bytes_to_build(schema),
        f"a graph of {counted(num_nodes, 'node')} and {counted(num_edges, 'edge')}",
        "if its ids are sparse, renumber them from 0",
    )
    arrays = attribute_arrays(schema, raw_graph.attributes)

    id_dtype = IndexTypes.of(schema).node
    src = np.empty(num_edges, id_dtype)
    dst = np.empty(num_edges, id_dtype)
    for number, edge_type in enumerate(schema.edge_types):
        start, end = schema.edge_starts[number : number + 2]
        src[start:end], dst[start:end] = edges[edge_type]
    offsets, in_edges = build_index(schema, src, dst)
    return schema, arrays | {"src": src, "dst": dst, "offsets": offsets, "in_edges": in_edges}


def checked_edges(raw_graph: RawGraph) -> tuple[Schema, _Edges]:
    """The schema, and each edge type's `(src, dst)` with all ids in range. Nothing is copied."""
    typed = raw_graph.typed
    edges = {
        _checked_edge_type(edge_type): _checked_endpoints(pair, of_type(typed, edge_type))
        for edge_type, pair in by_type(raw_graph.edges, "edges", "edge").items()
    }
    features = {
        _checked_node_type(node_type): as_rows(values, f"features{of_type(typed, node_type)}")
        for node_type, values in by_type(raw_graph.attributes.get("features"), "features", "node").items()
    }
    declared_counts = by_type(raw_graph.num_nodes, "num_nodes", "node")
    num_nodes = _node_counts(typed, edges, features, declared_counts)
    num_edges = {edge_type: len(edges[edge_type][0]) for edge_type in sorted(edges)}
    schema = Schema(typed, num_nodes, num_edges)
    for (src_type, _, dst_type), (src, dst) in edges.items():
        check_range(src, num_nodes[src_type], "source id", schema.describe(src_type))
        check_range(dst, num_nodes[dst_type], "destination id", schema.describe(dst_type))
    return schema, edges


def _checked_node_type(name: object) -> str:
    if not isinstance(name, str):
        raise InputError(f"a node type must be a string, not {quote(name)}")
    return str(name)


def _checked_edge_type(name: object) -> EdgeType:
    if not (isinstance(name, tuple) and len(name) == 3 and all(isinstance(item, str) for item in name)):
        raise InputError(f"an edge type must be three strings (source, relation, destination), not {quote(name)}")
    return (str(name[0]), str(name[1]), str(name[2]))


def _checked_endpoints(pair: Any, type_suffix: str) -> tuple[Array, Array]:
    try:
        src, dst = pair
    except (TypeError, ValueError):
        raise InputError(f"edges{type_suffix} must be a pair (src, dst), not {quote(pair)}") from None
    src = as_ids(src, f"src{type_suffix}")
    dst = as_ids(dst, f"dst{type_suffix}")
    if len(src) != len(dst):
        raise InputError(
            f"src{type_suffix} has {counted(len(src), 'id')} and dst has {len(dst):,}: give both one id per edge"
        )
    return src, dst


def _node_counts(
    typed: bool, edges: _Edges, features: dict[str, Array], declared_counts: dict[Any, Any]
) -> dict[str, int]:
    """Each node type's size: the declared count, else its number of feature rows, else its highest id plus one."""
    counts: dict[str, int] = {}
    for (src_type, _, dst_type), (src, dst) in edges.items():
        for node_type, ids in ((src_type, src), (dst_type, dst)):
            needed = int(ids.max()) + 1 if ids.size else 0
            counts[node_type] = max(counts.get(node_type, 0), needed)
    for node_type, rows in features.items():
        if node_type in counts:
            counts[node_type] = len(rows)
    for node_type, count in declared_counts.items():
        counts[_checked_node_type(node_type)] = whole_number(f"num_nodes{of_type(typed, node_type)}", count, 0)

    if not counts:
        raise InputError("a heterogeneous graph needs at least one type: edges and num_nodes are both empty")
    if sum(counts.values()) >= 2**62:
        raise InputError(f"{sum(counts.values()):,} nodes are too many: renumber the ids from 0")
    return dict(sorted(counts.items()))
