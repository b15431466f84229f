"""A large batch of an untyped graph, drawn straight into its output, which is sized by the batch before it.

That spares the copying of the nodes and of the earlier hops' edges, and the Python between the hops.
"""

import numpy as np

from hopkernels.cpu.at_once import draw_at_once
from hopkernels.cpu.pick import scratch_size
from hopkernels.cpu.tables import Allocator, take_ids
from hopkernels.cpu.workspace import NO_HOLES, Workspace
from hopkernels.problem import Array, Rules

# The nodes, the edges, and how many of each the seeds and each hop added.
Untyped = tuple[Array, Array, list[int], list[int]]


class InPlace:
    """For more batches like the one that `space` has just drawn: uniform, with a dense table."""

    def __init__(self, space: Workspace, rules: Rules, most_distinct: int) -> None:
        num_seeds, num_edges = int(space.lists["seeds"][0]), int(space.edge_counts[0])
        self._edge_room = num_edges + num_edges // 4
        self._node_room = 1 + num_seeds + min(self._edge_room, 2 * rules.node_counts[0])
        self._counts = np.zeros((2, 1 + len(rules.fanouts)), np.int64)
        fanouts = np.array(rules.fanouts, np.int64).reshape(-1, 1)
        self._rules = (fanouts, rules.replace, rules.expand_all, space.lists.copy())
        self._scratch = (
            *(space.table, space.relations.copy(), space.rows, space.blocks, space.row_holes),
            space.thread_scratch(0, scratch_size(min(most_distinct, self._edge_room))),
            space.scratch("progress", 1 + len(space.blocks)),
        )

    def draw(
        self, space: Workspace, offsets: Array, in_edges: Array, seeds: Array, key: int, out: Allocator
    ) -> Untyped | None:
        """None if `draw_at_once` gives up, or if the batch would leave most of its memory unused."""
        nodes, edges = take_ids(out, self._node_room), take_ids(out, 3, self._edge_room)
        space.clear_table()
        space.most_nodes = self._node_room
        if not draw_at_once(
            *(*self._rules, nodes, *self._scratch, edges, edges, self._counts),
            *(offsets, in_edges, seeds, NO_HOLES, np.uint64(key), space.base),
        ):
            return None
        by_hop, edges_by_hop = self._counts.tolist()
        if 2 * (num_edges := sum(edges_by_hop)) < self._edge_room:
            return None
        return nodes[: sum(by_hop)], edges[:, :num_edges], by_hop, edges_by_hop[1:]
