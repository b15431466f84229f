"""Splits a batch into blocks, the form in which a model's layers consume it.

A block is the bipartite graph of one layer. As in DGL, its destination nodes are a prefix of its source nodes.
"""

from dataclasses import dataclass
from typing import Any, Protocol

from hopsampler.errors import InputError
from hopsampler.graph.schema import EdgeType

# DGL's names for the types of a homogeneous graph.
_DEFAULT_NODE_TYPE = "_N"
_DEFAULT_EDGE_TYPE = ("_N", "_E", "_N")


class BatchFields(Protocol):
    """The fields of a `Batch` that blocks are built from."""

    node: Any
    row: Any
    col: Any
    edge: Any
    x: Any
    num_sampled_nodes: Any
    num_sampled_edges: Any
    frontier: str
    node_attrs: Any
    edge_attrs: Any


@dataclass(frozen=True)
class Block:
    num_sources: dict[str, int]
    num_destinations: dict[str, int]
    edges: dict[EdgeType, tuple[Any, Any]]  # source indices and destination indices
    destination_ids: dict[str, Any]  # in the graph


def _by_type(batch: BatchFields, field: Any, default_type: Any) -> dict[Any, Any]:
    """A field of the batch as a dict by type, even if the graph is homogeneous or the field is None."""
    if field is None:
        return {}
    return field if isinstance(batch.node, dict) else {default_type: field}


def _edge_spans(batch: BatchFields) -> list[dict[EdgeType, slice]]:
    """The range of the batch's edges that each block has, the input layer first.

    With frontier "all", a hop samples edges for every node so far, and those are its block. With "new", a node is
    expanded only once, so a block also needs the edges of all earlier hops.
    """
    if batch.num_sampled_edges is None:
        raise InputError("blocks need a batch whose edges are ordered by hop: sample with subgraph='directional'")
    edge_counts = _by_type(batch, batch.num_sampled_edges, _DEFAULT_EDGE_TYPE)
    node_counts = _by_type(batch, batch.num_sampled_nodes, _DEFAULT_NODE_TYPE)
    num_hops = len(next(iter(node_counts.values()))) - 1
    expands_all = batch.frontier == "all"
    return [
        {
            edge_type: slice(sum(per_hop[:hop]) if expands_all else 0, sum(per_hop[: hop + 1]))
            for edge_type, per_hop in edge_counts.items()
        }
        for hop in reversed(range(num_hops))
    ]


def blocks_of(batch: BatchFields) -> tuple[list[Block], dict[str, Any]]:
    """Return the blocks, the input layer first, and that layer's features by node type. Nothing is copied."""
    edge_spans = _edge_spans(batch)
    node_counts = _by_type(batch, batch.num_sampled_nodes, _DEFAULT_NODE_TYPE)
    nodes = _by_type(batch, batch.node, _DEFAULT_NODE_TYPE)
    row = _by_type(batch, batch.row, _DEFAULT_EDGE_TYPE)
    col = _by_type(batch, batch.col, _DEFAULT_EDGE_TYPE)
    blocks = [
        Block(
            {node_type: sum(per_hop[: hop + 1]) for node_type, per_hop in node_counts.items()},
            {node_type: sum(per_hop[:hop]) for node_type, per_hop in node_counts.items()},
            {edge_type: (row[edge_type][span], col[edge_type][span]) for edge_type, span in spans.items()},
            {node_type: nodes[node_type][: sum(per_hop[:hop])] for node_type, per_hop in node_counts.items()},
        )
        for hop, spans in zip(range(len(edge_spans), 0, -1), edge_spans, strict=True)
    ]
    return blocks, _by_type(batch, batch.x, _DEFAULT_NODE_TYPE)


def to_dgl_blocks(batch: BatchFields, feature_name: str) -> list[Any]:
    """Build DGL's blocks, with the ids, features and attributes of their nodes and edges."""
    blocks, features = blocks_of(batch)
    try:
        import dgl
    except ImportError as error:
        raise InputError(f"DGL blocks need DGL, which cannot be imported ({error}): install it") from error

    node_ids = _by_type(batch, batch.node, _DEFAULT_NODE_TYPE)
    node_attrs = _by_type(batch, batch.node_attrs, _DEFAULT_NODE_TYPE)
    edge_ids = _by_type(batch, batch.edge, _DEFAULT_EDGE_TYPE)
    edge_attrs = _by_type(batch, batch.edge_attrs, _DEFAULT_EDGE_TYPE)
    dgl_blocks = []
    for block, spans in zip(blocks, _edge_spans(batch), strict=True):
        dgl_block = dgl.create_block(block.edges, block.num_sources, block.num_destinations)
        for node_type, ids in node_ids.items():
            data = {dgl.NID: ids, **node_attrs.get(node_type, {})}
            if node_type in features:
                data[feature_name] = features[node_type]
            for side, counts in ((dgl_block.srcnodes, block.num_sources), (dgl_block.dstnodes, block.num_destinations)):
                side[node_type].data.update({name: values[: counts[node_type]] for name, values in data.items()})
        for edge_type, span in spans.items():
            data = ({dgl.EID: edge_ids[edge_type]} if edge_ids else {}) | edge_attrs.get(edge_type, {})
            dgl_block.edges[edge_type].data.update({name: values[span] for name, values in data.items()})
        dgl_blocks.append(dgl_block)
    return dgl_blocks
