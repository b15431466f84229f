"""A batch as the layers of a model see it: one bipartite graph a hop, whose destinations lead its sources."""

from dataclasses import dataclass
from typing import Any

from hopbench.errors import InputError
from hopbench.graphs.schema import EdgeType
from hopbench.sampling.batch import Batch

# DGL's names for the types of a homogeneous graph.
_NODE, _EDGE = "_N", ("_N", "_E", "_N")


@dataclass(frozen=True)
class Block:
    num_sources: dict[str, int]
    num_destinations: dict[str, int]
    edges: dict[EdgeType, tuple[Any, Any]]  # indices of the sources and of the destinations


def _by_type(batch: Batch, value: Any, only: Any) -> dict[Any, Any]:
    return {} if value is None else value if isinstance(batch.node, dict) else {only: value}


def _spans(batch: Batch) -> list[dict[EdgeType, slice]]:
    """Each block's edges. A node that only one hop expanded needs that hop's edges in every later layer too."""
    if batch.num_sampled_edges is None:
        raise InputError("only a batch whose edges come hop by hop has layers: sample with subgraph='directional'")
    counts = _by_type(batch, batch.num_sampled_edges, _EDGE)
    hops = len(next(iter(_by_type(batch, batch.num_sampled_nodes, _NODE).values()))) - 1
    return [
        {kind: slice(sum(own[:hop]) * (batch.frontier == "all"), sum(own[: hop + 1])) for kind, own in counts.items()}
        for hop in reversed(range(hops))
    ]


def blocks_of(batch: Batch) -> tuple[list[Block], dict[str, Any]]:
    """The blocks, the input layer first, and its sources' features by type. Nothing is copied."""
    spans, counts = _spans(batch), _by_type(batch, batch.num_sampled_nodes, _NODE)
    row, col = (_by_type(batch, ends, _EDGE) for ends in (batch.row, batch.col))
    blocks = [
        Block(
            {name: sum(own[: hops + 1]) for name, own in counts.items()},
            {name: sum(own[:hops]) for name, own in counts.items()},
            {kind: (row[kind][span], col[kind][span]) for kind, span in own_spans.items()},
        )
        for hops, own_spans in zip(range(len(spans), 0, -1), spans, strict=True)
    ]
    return blocks, _by_type(batch, batch.x, _NODE)


def to_dgl_blocks(batch: Batch, features: str) -> list[Any]:
    (blocks, x), node, edge = blocks_of(batch), _by_type(batch, batch.node, _NODE), _by_type(batch, batch.edge, _EDGE)
    try:
        import dgl
    except ImportError as error:
        raise InputError(f"DGL blocks need DGL, which cannot be imported ({error}): install it") from error

    node_attrs, edge_attrs = _by_type(batch, batch.node_attrs, _NODE), _by_type(batch, batch.edge_attrs, _EDGE)
    made = []
    for block, spans in zip(blocks, _spans(batch), strict=True):
        made.append(own := dgl.create_block(block.edges, block.num_sources, block.num_destinations))
        for name, ids in node.items():
            rows = {dgl.NID: ids, **node_attrs.get(name, {}), **({features: x[name]} if name in x else {})}
            for side, sizes in ((own.srcnodes, block.num_sources), (own.dstnodes, block.num_destinations)):
                side[name].data.update({key: values[: sizes[name]] for key, values in rows.items()})
        for kind, span in spans.items():
            rows = {dgl.EID: edge[kind], **edge_attrs.get(kind, {})}
            own.edges[kind].data.update({key: values[span] for key, values in rows.items()})
    return made
