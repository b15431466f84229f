"""Joins per-hop layers into one `Batch`.

DGL and GraphBolt return one bipartite graph per hop, each with its own node lists. A `Batch` has a single node list
that all edges index into.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from hopbench.oracle.batch_arrays import MalformedError
from hopbench.oracle.conversion.framework_batch import FrameworkBatch, in_range
from hopsampler.sampling.blocks import Block


@dataclass(frozen=True)
class Layer:
    """One hop."""

    sources: dict[str, Any]  # node ids by node type
    destinations: dict[str, Any]
    # By edge type: indices into sources, indices into destinations, and edge ids or None.
    edges: dict[Any, tuple[Any, Any, Any]]
    edge_data: dict[Any, dict[str, Any]]  # gathered attributes, by edge type and then by name


def blocks_of_layers(layers: Sequence[Layer]) -> list[Block]:
    """The layers as a model takes them: the input layer first, and the seeds' layer last."""
    blocks = []
    for layer in reversed(layers):
        nodes = layer.destinations | layer.sources
        num_sources = {node_type: len(ids) for node_type, ids in nodes.items()}
        num_destinations = {node_type: len(layer.destinations.get(node_type, ())) for node_type in nodes}
        endpoints = {edge_type: (row, col) for edge_type, (row, col, _) in layer.edges.items()}
        blocks.append(Block(num_sources, num_destinations, endpoints, layer.destinations))
    return blocks


def join_layers(layers: Sequence[Layer], node_data: dict[str, Any]) -> FrameworkBatch:
    """The batch of these layers, which start at the seeds. Its nodes are the last layer's sources."""
    batch = FrameworkBatch.empty()
    batch.node_attrs = node_data
    # GraphBolt leaves out of a layer the node types that no edge type starts from, so they are carried forward.
    nodes_by_hop = [layers[0].destinations]
    for layer in layers:
        nodes_by_hop.append(nodes_by_hop[-1] | layer.sources)
    for node_type, ids in nodes_by_hop[-1].items():
        batch.node[node_type] = ids.long()
        totals = [0, *(len(nodes.get(node_type, ())) for nodes in nodes_by_hop)]
        batch.num_sampled_nodes[node_type] = [after - before for before, after in pairwise(totals)]
        batch.seed_counts[node_type] = totals[1]
    for edge_type in dict.fromkeys(edge_type for layer in layers for edge_type in layer.edges):
        _join_edges(batch, layers, edge_type)
    return batch


def _join_edges(batch: FrameworkBatch, layers: Sequence[Layer], edge_type: Any) -> None:
    """Add one type's edges from all the layers to a batch that has its nodes."""
    import torch

    source_type, _, destination_type = edge_type
    no_nodes = next(iter(batch.node.values())).new_empty(0)
    rows, cols, edge_ids = [], [], []
    attributes: dict[str, list[Any]] = {}
    for hop, layer in enumerate(layers, start=1):
        row, col, ids = layer.edges.get(edge_type, (no_nodes, no_nodes, no_nodes))
        sources = layer.sources.get(source_type, no_nodes)
        destinations = layer.destinations.get(destination_type, no_nodes)
        row = in_range(row, len(sources), f"row of hop {hop}", "source nodes in its layer")
        col = in_range(col, len(destinations), f"col of hop {hop}", "destination nodes in its layer")
        rows.append(_positions_in(batch.node.get(source_type, no_nodes), sources)[row])
        cols.append(_positions_in(batch.node.get(destination_type, no_nodes), destinations)[col])
        edge_ids.append(ids)
        for name, values in layer.edge_data.get(edge_type, {}).items():
            attributes.setdefault(name, []).append(values)
    batch.row[edge_type] = torch.cat(rows)
    batch.col[edge_type] = torch.cat(cols)
    lacks_ids = any(ids is None for ids in edge_ids)
    batch.edge[edge_type] = None if lacks_ids else torch.cat([ids.long() for ids in edge_ids])
    batch.num_sampled_edges[edge_type] = [len(row) for row in rows]
    batch.edge_attrs[edge_type] = {name: torch.cat(pieces) for name, pieces in attributes.items()}


def _positions_in(batch_nodes: Any, layer_nodes: Any) -> Any:
    """Where each of a layer's nodes first occurs among the batch's nodes. Usually they are simply a prefix."""
    import torch

    if torch.equal(layer_nodes.long(), batch_nodes[: len(layer_nodes)]):
        return torch.arange(len(layer_nodes), device=layer_nodes.device)
    first_position: dict[int, int] = {}
    for position, node in enumerate(batch_nodes.tolist()):
        first_position.setdefault(node, position)
    if missing := [node for node in layer_nodes.tolist() if node not in first_position]:
        raise MalformedError("layers", f"node {missing[0]} is in an inner layer, and not among the input nodes")
    return batch_nodes.new_tensor([first_position[node] for node in layer_nodes.tolist()])
