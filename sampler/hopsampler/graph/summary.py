"""The statistics of a graph that `hopbench info` shows."""

from itertools import pairwise
from typing import Any

import numpy as np

from hopsampler.graph.arrays import CHUNK_SIZE, dtype_name
from hopsampler.graph.graph import Graph, GraphCollection
from hopsampler.graph.schema import EdgeType
from hopsampler.graph.store import reporting_damage


def summarize(graph: Graph) -> dict[str, Any]:
    """A graph's sizes, degrees and attributes, as plain JSON values."""
    with reporting_damage():
        return {
            "num_nodes": graph.num_nodes,
            "num_edges": graph.num_edges,
            "typed": graph.typed,
            "num_graphs": len(graph) if isinstance(graph, GraphCollection) else None,
            "graph_attrs": list(graph.graph_attrs()) if isinstance(graph, GraphCollection) else [],
            "bytes": graph.nbytes,
            "node_types": [_node_type_summary(graph, node_type) for node_type in graph.node_types],
            "edge_types": [_edge_type_summary(graph, edge_type) for edge_type in graph.edge_types],
        }


def _node_type_summary(graph: Graph, node_type: str) -> dict[str, Any]:
    num_nodes = graph.schema.num_nodes[node_type]
    has_in_edges = np.zeros(num_nodes, bool)
    has_out_edges = np.zeros(num_nodes, bool)
    for edge_type in graph.edge_types:
        src_type, _, dst_type = edge_type
        if dst_type == node_type:
            has_in_edges |= graph.in_degrees(edge_type) > 0
        if src_type == node_type:
            src, _ = graph.edges(edge_type)
            for start in range(0, len(src), CHUNK_SIZE):
                has_out_edges[src[start : start + CHUNK_SIZE]] = True
    features = graph.features(node_type)
    return {
        "name": node_type,
        "num_nodes": num_nodes,
        "without_in_edges": int((~has_in_edges).sum()),
        "isolated": int((~(has_in_edges | has_out_edges)).sum()),
        "features": None if features is None else {"dtype": dtype_name(features.dtype), "shape": features.shape[1:]},
        "times": graph.node_times(node_type) is not None,
        "attrs": list(graph.node_attrs(node_type)),
    }


def _edge_type_summary(graph: Graph, edge_type: EdgeType) -> dict[str, Any]:
    degrees = graph.in_degrees(edge_type)
    median, p99, maximum = np.percentile(degrees, [50, 99, 100], method="lower") if len(degrees) else [0, 0, 0]
    return {
        "name": edge_type,
        "num_edges": graph.schema.num_edges[edge_type],
        "in_degree": {"median": int(median), "p99": int(p99), "max": int(maximum)},
        "self_loops": _count_self_loops(graph, edge_type),
        "repeats": _count_duplicate_edges(graph, edge_type),
        "weights": graph.weights(edge_type) is not None,
        "times": graph.times(edge_type) is not None,
        "attrs": list(graph.edge_attrs(edge_type)),
    }


def _count_self_loops(graph: Graph, edge_type: EdgeType) -> int:
    src_type, _, dst_type = edge_type
    if src_type != dst_type:
        return 0
    src, dst = graph.edges(edge_type)
    return int(np.count_nonzero(src == dst))


def _count_duplicate_edges(graph: Graph, edge_type: EdgeType) -> int:
    """The number of edges that have the same endpoints as an earlier edge."""
    all_offsets, in_edges = graph.index()
    number = graph.schema.edge_number(edge_type)
    first_row, end_row = graph.schema.offset_starts[number : number + 2]
    offsets = all_offsets[first_row : end_row + 1]
    num_src = graph.schema.num_nodes[edge_type[0]]

    # Duplicates share a row of the index, so whole rows can be processed in chunks of about CHUNK_SIZE edges.
    chunk_starts = np.searchsorted(offsets, np.arange(offsets[0], offsets[-1], CHUNK_SIZE))
    chunk_bounds = np.unique([*chunk_starts, len(offsets) - 1])
    duplicates = 0
    for start, end in pairwise(chunk_bounds.tolist()):
        degrees = np.diff(offsets[start : end + 1])
        row_of_entry = np.repeat(np.arange(np.count_nonzero(degrees)), degrees[degrees > 0])
        pair_codes = np.sort(row_of_entry * num_src + in_edges["source"][offsets[start] : offsets[end]])
        duplicates += int(np.count_nonzero(pair_codes[1:] == pair_codes[:-1]))
    return duplicates
