"""Works out the fields of a `Batch` that a framework leaves out."""

from typing import Any

import numpy as np

from hopbench.oracle.batch_arrays import MalformedError
from hopbench.oracle.conversion.framework_batch import FrameworkBatch, drop_type_keys, in_range
from hopbench.oracle.edge_lookup import edges_between, look_up_edge_ids, require_real
from hopsampler.errors import listing
from hopsampler.graph.arrays import Array, as_tensor
from hopsampler.graph.graph import Graph
from hopsampler.graph.schema import EdgeType
from hopsampler.sampling.spec import Spec


def complete(graph: Graph, spec: Spec, batch: FrameworkBatch) -> FrameworkBatch:
    """Make it a whole `Batch`, in place. Its types must have the graph's names. May raise MalformedError."""
    has_hop_counts = _has_hop_counts(batch)
    _add_missing_types(graph, spec, batch)
    if not spec.by_hop:
        _count_seeds_only(batch, spec.num_hops)
    elif not has_hop_counts:
        _infer_hop_counts(batch, spec.num_hops)
    if spec.subgraph == "bidirectional":
        _mark_mirrored_edges(graph, spec, batch)
    for edge_type in graph.edge_types:
        if batch.edge[edge_type] is None:
            per_hop = batch.num_sampled_edges[edge_type] if spec.by_hop else []
            src, dst = _endpoints(graph, batch, edge_type)
            edge_ids = look_up_edge_ids(graph, spec, edge_type, src, dst, batch.col[edge_type].numpy(), per_hop)
            batch.edge[edge_type] = as_tensor(edge_ids)
    if not spec.disjoint:
        batch.batch = None
    elif not batch.batch:
        infer_batch_vector(batch)
    if spec.temporal and batch.seed_time is None and batch.link_index is None:
        batch.seed_time = _own_times_of_seeds(graph, batch)
    if spec.negatives and batch.link_label is None and batch.num_links is not None:
        batch.link_label = as_tensor(np.ones(batch.num_links, np.float32))
    if batch.removed_pairs is not None:
        batch.removed_edges = {
            edge_type: edges_between(graph, edge_type, src.numpy(), dst.numpy()).all_ids()
            for edge_type, (src, dst) in batch.removed_pairs.items()
        }
    batch.frontier = spec.frontier
    if not graph.typed:
        drop_type_keys(batch)
    return batch


def _has_hop_counts(batch: FrameworkBatch) -> bool:
    counts = batch.num_sampled_edges or {}
    return bool(counts) and all(counts.get(edge_type) is not None for edge_type in batch.row)


def _add_missing_types(graph: Graph, spec: Spec, batch: FrameworkBatch) -> None:
    """Give every field exactly the graph's types, and every id 64 bits."""
    if unknown := (batch.node.keys() - graph.node_types) | (batch.row.keys() - graph.edge_types):
        raise MalformedError("form", f"the batch has types that the graph lacks: {listing(unknown)}")

    def ids_of(by_type: dict[Any, Any], types: tuple[Any, ...]) -> dict[Any, Any]:
        no_ids = as_tensor(np.zeros(0, np.int64))
        return {name: no_ids if by_type.get(name) is None else by_type[name].long() for name in types}

    def counts_of(by_type: dict[Any, Any], types: tuple[Any, ...], length: int) -> dict[Any, Any]:
        return {name: [0] * length if by_type.get(name) is None else by_type[name] for name in types}

    has_batch_vector = any(vector is not None for vector in (batch.batch or {}).values())
    lacks_ids = [name for name, row in batch.row.items() if len(row) and batch.edge.get(name) is None]
    batch.node = ids_of(batch.node, graph.node_types)
    batch.batch = ids_of(batch.batch, graph.node_types) if has_batch_vector else None
    batch.row, batch.col = ids_of(batch.row, graph.edge_types), ids_of(batch.col, graph.edge_types)
    batch.edge = ids_of(batch.edge, graph.edge_types) | dict.fromkeys(lacks_ids)
    batch.num_sampled_nodes = counts_of(batch.num_sampled_nodes, graph.node_types, spec.num_hops + 1)
    batch.num_sampled_edges = counts_of(batch.num_sampled_edges, graph.edge_types, spec.num_hops)


def _count_seeds_only(batch: FrameworkBatch, num_hops: int) -> None:
    """For an induced or bidirectional batch, the rules need only the number of seeds. The rest count as hop 1."""
    batch.num_sampled_edges = None
    for node_type, ids in batch.node.items():
        num_seeds = batch.seed_counts.get(node_type, 0)
        batch.num_sampled_nodes[node_type] = [num_seeds, len(ids) - num_seeds, *[0] * (num_hops - 1)]


def _infer_hop_counts(batch: FrameworkBatch, num_hops: int) -> None:
    """Work out the per-hop counts, which torch-sparse does not give.

    It numbers nodes in the order that it reaches them, so the edges up to a hop are those that end at a node which
    was reached before that hop.
    """
    batch.num_sampled_nodes = {node_type: [batch.seed_counts.get(node_type, 0)] for node_type in batch.node}
    batch.num_sampled_edges = {edge_type: [] for edge_type in batch.edge}
    for _hop in range(num_hops):
        nodes_before = {node_type: sum(counts) for node_type, counts in batch.num_sampled_nodes.items()}
        nodes_after = dict(nodes_before)
        for edge_type, counts in batch.num_sampled_edges.items():
            source_type, _, destination_type = edge_type
            row, col = batch.local_edges(edge_type)
            sources = row[col < nodes_before[destination_type]]
            counts.append(len(sources) - sum(counts))
            if len(sources):
                nodes_after[source_type] = max(nodes_after[source_type], int(sources.max()) + 1)
        for node_type, counts in batch.num_sampled_nodes.items():
            counts.append(nodes_after[node_type] - nodes_before[node_type])


def _endpoints(graph: Graph, batch: FrameworkBatch, edge_type: EdgeType) -> tuple[Array, Array]:
    """The batch's edges of one type as the graph's node ids."""
    src, dst = (
        in_range(batch.node[node_type], graph.schema.num_nodes[node_type], "node", "nodes in the graph")[positions]
        for node_type, positions in zip(edge_type[::2], batch.local_edges(edge_type), strict=True)
    )
    return src.numpy(), dst.numpy()


def _mark_mirrored_edges(graph: Graph, spec: Spec, batch: FrameworkBatch) -> None:
    """PyG does not say which edges of a bidirectional batch it reversed. On a heterogeneous graph it gives no ids."""
    batch.mirrored = {}
    for edge_type in graph.edge_types:
        src, dst = _endpoints(graph, batch, edge_type)
        if batch.edge[edge_type] is not None:
            _, stored_dst = graph.edges(edge_type)
            edge_ids = in_range(batch.edge[edge_type], len(stored_dst), "edge", "edges in the graph")
            if len(edge_ids) != len(dst):
                raise MalformedError("form", f"edge has {len(edge_ids):,} entries, and col has {len(dst):,}")
            batch.mirrored[edge_type] = as_tensor(stored_dst[edge_ids.numpy()] != dst)
            continue
        edge_ids = edges_between(graph, edge_type, src, dst).pick()
        is_mirrored = edge_ids < 0
        if reverse_type := spec.reverse_of(graph.schema, edge_type):
            edge_ids = np.where(is_mirrored, edges_between(graph, reverse_type, dst, src).pick(), edge_ids)
        batch.edge[edge_type] = as_tensor(require_real(edge_ids, src, dst))
        batch.mirrored[edge_type] = as_tensor(is_mirrored)


def infer_batch_vector(batch: FrameworkBatch) -> None:
    """Set `batch.batch`, each node's subgraph in a disjoint batch, by following the edges out from the seeds."""
    import torch

    batch.batch = {}
    first_seed = 0
    for node_type in sorted(batch.node):
        num_seeds = batch.num_sampled_nodes[node_type][0]
        if num_seeds > len(batch.node[node_type]):
            raise MalformedError("seeds-first", f"there are {num_seeds:,} seeds, and fewer nodes in the batch")
        batch.batch[node_type] = torch.full_like(batch.node[node_type], -1)
        batch.batch[node_type][:num_seeds] = torch.arange(first_seed, first_seed + num_seeds)
        first_seed += num_seeds
    num_hops = len(next(iter(batch.num_sampled_nodes.values()))) - 1
    edges = {edge_type: batch.local_edges(edge_type) for edge_type in batch.row}
    for _ in range(num_hops):
        for (source_type, _, destination_type), (row, col) in edges.items():
            of_sources, of_destinations = batch.batch[source_type], batch.batch[destination_type]
            is_new = (of_sources[row] < 0) & (of_destinations[col] >= 0)
            of_sources[row[is_new]] = of_destinations[col[is_new]]
    for subgraphs in batch.batch.values():
        subgraphs.clamp_(min=0)  # the rules report a node that no edge reaches


def _own_times_of_seeds(graph: Graph, batch: FrameworkBatch) -> dict[str, Any] | None:
    """Seeds that were given no times use their node times."""
    times = {}
    for node_type, count in batch.seed_counts.items():
        if (node_times := graph.node_times(node_type)) is not None:
            seeds = in_range(batch.node[node_type][:count], len(node_times), "node", "nodes in the graph")
            times[node_type] = as_tensor(node_times[seeds.numpy()])
    return times or None
