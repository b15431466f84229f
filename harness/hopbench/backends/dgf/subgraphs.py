"""Joins DGF's subgraphs, one per seed, into one disjoint batch.

DGF samples depth first, and does not say which hop drew an edge. It expands a node once for each hop that reaches it.
The order of a subgraph's edges gives their hops: each edge is followed by those that its source then drew.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from hopbench.oracle.batch_arrays import MalformedError
from hopbench.oracle.conversion.framework_batch import FrameworkBatch
from hopsampler.graph.arrays import Array, as_tensor
from hopsampler.graph.schema import EDGE, NODE

NODE_IDS = "#idx"


def join_subgraphs(
    node_ids: Sequence[Array],
    adjacencies: Sequence[Array],
    gathered: Mapping[str, Sequence[Array]],
    fanouts: Sequence[int],
    in_degrees: Array,
) -> FrameworkBatch:
    """The first two arguments have one entry per subgraph, and `gathered` has the pieces of each node attribute."""
    sizes = np.array([len(ids) for ids in node_ids], np.int64)
    nodes = np.concatenate([sizes[:0], *node_ids]).astype(np.int64)
    if not all(sizes) or ((nodes < 0) | (nodes >= len(in_degrees))).any():
        raise MalformedError("range", "a subgraph has no node, or one that is not in the graph")
    first_nodes = sizes.cumsum() - sizes
    hops = [
        hop
        for ids, edges in zip(node_ids, adjacencies, strict=True)
        for hop in _hops_of_edges(edges, in_degrees[ids].tolist(), fanouts)
    ]
    shifted = [edges + first for edges, first in zip(adjacencies, first_nodes, strict=True)]
    row, col = np.concatenate([np.empty((2, 0), np.int64), *shifted], axis=1)[:, np.argsort(hops, kind="stable")]
    edge_hops = np.sort(np.array(hops, np.int64))

    depths = np.full(len(nodes), len(fanouts))
    np.minimum.at(depths, row, edge_hops + 1)
    depths[first_nodes] = 0
    order = np.argsort(depths, kind="stable")
    positions = np.argsort(order)

    batch = FrameworkBatch.empty()
    batch.node[NODE] = as_tensor(nodes[order])
    batch.batch = {NODE: as_tensor(np.repeat(np.arange(len(sizes)), sizes)[order])}
    batch.row[EDGE], batch.col[EDGE], batch.edge[EDGE] = as_tensor(positions[row]), as_tensor(positions[col]), None
    batch.num_sampled_nodes[NODE] = np.bincount(depths, minlength=len(fanouts) + 1).tolist()
    batch.num_sampled_edges[EDGE] = np.bincount(edge_hops, minlength=len(fanouts)).tolist()
    batch.node_attrs[NODE] = {name: as_tensor(np.concatenate(pieces)[order]) for name, pieces in gathered.items()}
    batch.seed_counts[NODE] = len(sizes)
    batch.expands_again = True
    return batch


def _hops_of_edges(edges: Array, degrees: list[int], fanouts: Sequence[int]) -> list[int]:
    if edges.size and not 0 <= edges.min() <= edges.max() < len(degrees):
        raise MalformedError("range", f"an edge leads outside its subgraph of {len(degrees):,} nodes")
    sources, destinations = edges.tolist()
    hops: list[int] = []
    expanded: list[set[int]] = [set() for _ in fanouts]

    def expand(node: int, hop: int) -> None:
        expanded[hop].add(node)
        for _ in range(degrees[node] if fanouts[hop] < 0 else min(degrees[node], fanouts[hop])):
            if len(hops) == len(sources) or destinations[len(hops)] != node:
                return
            source = sources[len(hops)]
            hops.append(hop)
            if hop + 1 < len(fanouts) and source not in expanded[hop + 1]:
                expand(source, hop + 1)

    expand(0, 0)
    if len(hops) < len(sources):
        raise MalformedError("fanout", f"a subgraph has {len(sources):,} edges, and the fanouts explain {len(hops):,}")
    return hops
