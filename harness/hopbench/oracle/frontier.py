"""Which of a batch's nodes each hop must expand."""

import numpy as np

from hopbench.oracle.parsed_batch import ParsedBatch
from hopsampler.graph.arrays import Array


class Frontiers:
    """`depths` has the hop at which the batch's edges first reach each node: 0 for seeds, num_hops + 1 for never."""

    def __init__(self, parsed: ParsedBatch) -> None:
        self._parsed = parsed
        self.depths = _node_depths(parsed)

    def mask(self, node_type: str, hop: int) -> Array:
        parsed, depths = self._parsed, self.depths[node_type]
        if parsed.spec.frontier == "all":
            return depths <= hop
        if not (hop and getattr(parsed.batch, "expands_again", False)):
            return np.asarray(depths == hop)
        is_reached = np.zeros(len(depths), bool)
        for (src_type, _, _), edges in parsed.edges.items():
            if src_type == node_type:
                is_reached[edges.row[edges.hop_slice(hop - 1)]] = True
        return is_reached


def _node_depths(parsed: ParsedBatch) -> dict[str, Array]:
    num_hops = parsed.spec.num_hops
    if parsed.removed_edges is not None:  # the edge that reached a node may be gone
        return {node_type: np.repeat(range(num_hops + 1), nodes.per_hop) for node_type, nodes in parsed.nodes.items()}
    depths = {node_type: np.full(len(nodes.ids), num_hops + 1) for node_type, nodes in parsed.nodes.items()}
    for hop in reversed(range(num_hops)):
        for (src_type, _, _), edges in parsed.edges.items():
            depths[src_type][edges.row[edges.hop_slice(hop)]] = hop + 1
    for node_type, seeds in parsed.seed_nodes.items():
        depths[node_type][: len(seeds)] = 0
    return depths
