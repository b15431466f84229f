"""Reads GraphBolt's `MiniBatch`."""

from typing import Any

from hopbench.oracle.conversion.framework_batch import FrameworkBatch, rows_of_entries
from hopbench.oracle.conversion.layers import Layer, join_layers
from hopsampler.graph.schema import EDGE, NODE, EdgeType


def is_minibatch(value: object) -> bool:
    return hasattr(value, "sampled_subgraphs")


def edge_type_of(name: str) -> EdgeType:
    source_type, relation, destination_type = name.split(":")
    return source_type, relation, destination_type


def read_layer(subgraph: Any, node_type: str = NODE, edge_type: EdgeType = EDGE) -> Layer:
    """The types are those to use on a homogeneous graph. Edge ids are None unless the graph stores them."""
    sources, destinations = subgraph.original_row_node_ids, subgraph.original_column_node_ids
    edge_ids = subgraph.original_edge_ids
    if isinstance(subgraph.sampled_csc, dict):
        by_type = {edge_type_of(name): (csc, (edge_ids or {}).get(name)) for name, csc in subgraph.sampled_csc.items()}
    else:
        by_type = {edge_type: (subgraph.sampled_csc, edge_ids)}
        sources, destinations = {node_type: sources}, {node_type: destinations}
    edges = {
        name: (csc.indices, rows_of_entries(csc.indptr, len(csc.indices)), ids) for name, (csc, ids) in by_type.items()
    }
    return Layer(sources, destinations, edges, edge_data={})


def read_minibatch(minibatch: Any, negatives_per_link: int | None) -> FrameworkBatch:
    """`negatives_per_link` is None to take the endpoints of any seed links as seed nodes."""
    batch = join_layers([read_layer(subgraph) for subgraph in reversed(minibatch.sampled_subgraphs)], node_data={})
    times = getattr(minibatch, "timestamp", None)
    batch.seed_time = times if times is None or isinstance(times, dict) else {NODE: times}
    pairs = getattr(minibatch, "compacted_seeds", None)
    if pairs is not None and negatives_per_link is not None:
        batch.link_type = EDGE
        if isinstance(pairs, dict):
            name, pairs = next(iter(pairs.items()))
            batch.link_type = edge_type_of(name)
        batch.set_links(pairs.T, len(pairs) // (1 + negatives_per_link))
        batch.seed_time = next(iter((batch.seed_time or {}).values()), None)
    return batch
