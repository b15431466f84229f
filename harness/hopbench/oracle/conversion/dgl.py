"""Reads DGL's blocks, and the tuples of its `DataLoader`."""

from collections.abc import Sequence
from typing import Any

from hopbench.oracle.conversion.framework_batch import FrameworkBatch, Gather, gather_nothing, rows_of_entries
from hopbench.oracle.conversion.layers import Layer, join_layers
from hopsampler.graph.convert import is_dgl
from hopsampler.graph.schema import EDGE, NODE, EdgeType

# `dgl.NID` and `dgl.EID`.
IDS = "_ID"
_HOMOGENEOUS_TYPES = {"_N": NODE, ("_N", "_E", "_N"): EDGE}


def is_dgl_batch(value: object) -> bool:
    """Whether it is a list of blocks, or a loader's tuple, which ends in such a list or in an induced subgraph."""
    if not isinstance(value, list | tuple) or not value:
        return False
    return is_dgl(value[-1]) or is_dgl_batch(value[-1])


def has_blocks(result: Sequence[Any]) -> bool:
    return not is_dgl(result[-1]) or result[-1].is_block


def our_type(graph: Any, dgl_type: Any) -> Any:
    """Our name for a node type or an edge type of a DGL graph or block."""
    is_homogeneous = graph.canonical_etypes == [("_N", "_E", "_N")] and set(graph.ntypes) == {"_N"}
    return _HOMOGENEOUS_TYPES[dgl_type] if is_homogeneous else dgl_type


def edges_in_id_order(graph: Any, edge_type: EdgeType) -> tuple[Any, Any]:
    """`(src, dst)`, from a sparse format that the graph already has. A new one could change how a model sums."""
    created = graph[edge_type].formats()["created"]
    if "coo" in created:
        src, dst = graph.edges(order="eid", etype=edge_type)
        return src, dst
    layout = "csc" if "csc" in created else "csr"
    adjacency = graph.adj_tensors if hasattr(graph, "adj_tensors") else graph.adj_sparse  # its name before DGL 1.1
    indptr, indices, edge_ids = adjacency(layout, edge_type)
    rows = rows_of_entries(indptr, len(indices))
    if len(edge_ids):  # otherwise the entries are in that order already
        order = edge_ids.argsort()
        rows, indices = rows[order], indices[order]
    return (indices, rows) if layout == "csc" else (rows, indices)


def block_edges(block: Any, edge_type: EdgeType) -> tuple[Any, Any, Any]:
    """One type's `(row, col, edge ids)`. A type with no edges may have no ids stored."""
    row, col = edges_in_id_order(block, edge_type)
    return row, col, block.edges[edge_type].data.get(IDS, None if len(row) else row)


def read_layers(blocks: Sequence[Any], gather: Gather = gather_nothing) -> tuple[list[Layer], dict[str, Any]]:
    """The layers, starting at the seeds, and the data that was gathered for the last layer's sources."""
    layers = [
        Layer(
            sources={our_type(block, name): block.srcnodes[name].data[IDS] for name in block.srctypes},
            destinations={our_type(block, name): block.dstnodes[name].data[IDS] for name in block.dsttypes},
            edges={our_type(block, name): block_edges(block, name) for name in block.canonical_etypes},
            edge_data={our_type(block, name): gather(block.edges[name].data) for name in block.canonical_etypes},
        )
        for block in reversed(blocks)
    ]
    first = blocks[0]
    return layers, {our_type(first, name): gather(first.srcnodes[name].data) for name in first.srctypes}


def read_result(result: Sequence[Any], gather: Gather = gather_nothing, links: bool = True) -> FrameworkBatch:
    """`result` is a list of blocks, `(input nodes, seeds, blocks)` or `(input nodes, pairs, [negatives,] blocks)`.

    One induced subgraph may take the place of the blocks. Without `links`, the endpoints count as seed nodes.
    """
    if not has_blocks(result):
        batch = _read_induced(result[-1], result[1], gather)
    else:
        batch = join_layers(*read_layers(result if is_dgl(result[-1]) else result[-1], gather))
    pair_graphs = [item for item in result[1:-1] if is_dgl(item) and not item.is_block]
    if links and pair_graphs:
        read_links(batch, pair_graphs)
    return batch


def read_links(batch: FrameworkBatch, pair_graphs: Sequence[Any], label: str | None = None) -> None:
    """`pair_graphs` has the seed links, which must be of one type, and then the negatives if there are any."""
    import torch

    positives = pair_graphs[0]
    edge_type = max(positives.canonical_etypes, key=positives.num_edges)
    index = torch.cat([torch.stack(edges_in_id_order(pairs, edge_type)) for pairs in pair_graphs], dim=1)
    labels = positives.edges[edge_type].data.get(label) if label else None
    batch.set_links(index, positives.num_edges(edge_type), labels)
    batch.link_type = our_type(positives, edge_type)


def _read_induced(subgraph: Any, seeds: Any, gather: Gather) -> FrameworkBatch:
    batch = FrameworkBatch.empty()
    for name in subgraph.ntypes:
        node_type, store = our_type(subgraph, name), subgraph.nodes[name].data
        batch.node[node_type] = store[IDS]
        batch.node_attrs[node_type] = gather(store)
        if is_dgl(seeds):  # the graph of the seed links
            batch.seed_counts[node_type] = seeds.num_nodes(name)
        else:
            batch.seed_counts[node_type] = len(seeds.get(name, ()) if isinstance(seeds, dict) else seeds)
    for name in subgraph.canonical_etypes:
        edge_type = our_type(subgraph, name)
        batch.row[edge_type], batch.col[edge_type], batch.edge[edge_type] = block_edges(subgraph, name)
        batch.edge_attrs[edge_type] = gather(subgraph.edges[name].data)
    return batch
