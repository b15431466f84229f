"""The figures that `hopbench info` shows."""

from itertools import pairwise
from typing import Any

import numpy as np

from hopbench.graphs.arrays import PIECE, dtype_name
from hopbench.graphs.collection import GraphCollection
from hopbench.graphs.graph import Graph
from hopbench.graphs.schema import EdgeType
from hopbench.graphs.store import damage_explained


def summarise(graph: Graph) -> dict[str, Any]:
    """A graph's sizes and degrees, as plain JSON values."""
    with damage_explained():
        return _summary(graph)


def _summary(graph: Graph) -> dict[str, Any]:
    return {
        "num_nodes": graph.num_nodes,
        "num_edges": graph.num_edges,
        "typed": graph.typed,
        "num_graphs": len(graph) if isinstance(graph, GraphCollection) else None,
        "graph_attrs": list(graph.graph_attrs()) if isinstance(graph, GraphCollection) else [],
        "bytes": graph.nbytes,
        "node_types": [_nodes(graph, name) for name in graph.node_types],
        "edge_types": [_edges(graph, name) for name in graph.edge_types],
    }


def _nodes(graph: Graph, name: str) -> dict[str, Any]:
    reached, left = np.zeros((2, graph.schema.num_nodes[name]), bool)
    for kind in graph.edge_types:
        if kind[2] == name:
            reached |= graph.in_degrees(kind) > 0
        if kind[0] == name:
            for start in range(0, len(src := graph.edges(kind)[0]), PIECE):
                left[src[start : start + PIECE]] = True
    features = graph.features(name)
    return {
        "name": name,
        "num_nodes": len(reached),
        "without_in_edges": int((~reached).sum()),
        "isolated": int((~(reached | left)).sum()),
        "features": None if features is None else {"dtype": dtype_name(features.dtype), "shape": features.shape[1:]},
        "times": graph.node_times(name) is not None,
        "attrs": list(graph.node_attrs(name)),
    }


def _edges(graph: Graph, name: EdgeType) -> dict[str, Any]:
    degrees = graph.in_degrees(name)
    spread = np.percentile(degrees, [50, 99, 100], method="lower") if len(degrees) else [0, 0, 0]
    return {
        "name": name,
        "num_edges": graph.schema.num_edges[name],
        "in_degree": dict(zip(("median", "p99", "max"), map(int, spread), strict=True)),
        "self_loops": int(np.count_nonzero(np.equal(*graph.edges(name)))) if name[0] == name[2] else 0,
        "repeats": _repeats(graph, name),
        "weights": graph.weights(name) is not None,
        "times": graph.times(name) is not None,
        "attrs": list(graph.edge_attrs(name)),
    }


def _repeats(graph: Graph, name: EdgeType) -> int:
    """The edges that have the same two ends as an earlier one."""
    (offsets, in_edges), number, repeats = graph.index(), graph.schema.edge_number(name), 0
    first, last = graph.schema.offset_starts[number : number + 2]
    bounds, sources = offsets[first : last + 1], graph.schema.num_nodes[name[0]]
    cuts = np.unique([*np.searchsorted(bounds, np.arange(bounds[0], bounds[-1], PIECE)), len(bounds) - 1])
    for start, end in pairwise(cuts.tolist()):
        degrees = np.diff(bounds[start : end + 1])
        rows = np.repeat(np.arange(np.count_nonzero(degrees)), degrees[degrees > 0])
        pairs = np.sort(rows * sources + in_edges["source"][bounds[start] : bounds[end]])
        repeats += int(np.count_nonzero(pairs[1:] == pairs[:-1]))
    return repeats
