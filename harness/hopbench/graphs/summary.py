"""The figures that `hopbench info` shows."""

from typing import Any

import numpy as np

from hopbench.graphs.arrays import dtype_name
from hopbench.graphs.collection import GraphCollection
from hopbench.graphs.graph import Graph
from hopbench.graphs.schema import EdgeType


def summarise(graph: Graph) -> dict[str, Any]:
    """A graph's sizes and degrees, as plain JSON values."""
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
    reached = np.zeros(graph.schema.num_nodes[name], bool)
    for kind in graph.edge_types:
        if kind[2] == name:
            reached |= graph.in_degrees(kind) > 0
    features = graph.features(name)
    return {
        "name": name,
        "num_nodes": len(reached),
        "without_in_edges": int((~reached).sum()),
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
        "weights": graph.weights(name) is not None,
        "times": graph.times(name) is not None,
        "attrs": list(graph.edge_attrs(name)),
    }
