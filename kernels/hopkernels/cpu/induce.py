"""The induced subgraph: every edge of the graph between a batch's nodes.

It is planned as a hop that takes all edges of all nodes. One pass counts the edges that each block keeps,
and a second writes them.
"""

import numpy as np

from hopkernels.cpu.intrinsics import prefetch
from hopkernels.cpu.jit import kernel
from hopkernels.cpu.relabel import look_up
from hopkernels.cpu.tables import DESTINATION, EDGE_ID, SOURCE, Array

_AHEAD = 4


@kernel
def induce_blocks(
    blocks: Array,
    writing: bool,
    in_edges: Array,
    owner_shift: int,
    holes: Array,
    row_holes: Array,
    lists: Array,
    nodes: Array,
    table: Array,
    base: int,
    relations: Array,
    rows: Array,
    edges: Array,
) -> bool:
    """Count each block's edges into its `end_edge`, or write them to its place. False on a bad node id."""
    out_sources, out_destinations, out_ids = edges[SOURCE], edges[DESTINATION], edges[EDGE_ID]
    for number in range(len(blocks)):
        block = blocks[number]
        sources, targets = (
            lists[relations[block["relation"]]["source"]],
            lists[relations[block["relation"]]["destination"]],
        )
        size, at, end = np.uint64(sources["size"]), block["first_edge"] * writing, block["end_edge"] * writing
        for row in range(block["first_row"], block["end_row"]):
            prefetch(in_edges, rows[np.uint64(min(row + _AHEAD, block["end_row"] - 1))]["start"])
            local_id = block["local_id"] + row - block["first_row"]
            first_key = sources["first_key"] + (nodes[targets["at"] + local_id] >> owner_shift << owner_shift)
            start, hole, end_hole = rows[row]["start"], 0, 0
            if len(holes):
                hole, end_hole = row_holes[row]["first"], row_holes[row]["first"] + row_holes[row]["count"]
            for position in range(start, start + rows[row]["degree"] + end_hole - hole):
                if hole < end_hole and holes[hole] == position:
                    hole += 1
                    continue
                entry = in_edges[np.uint64(position)]
                if np.uint64(np.int64(entry["source"])) >= size:
                    return False
                index = look_up(table, base, first_key + entry["source"])
                if at < end:  # written always, and kept only if its source is in the batch
                    out_sources[np.uint64(at)], out_ids[np.uint64(at)] = index, entry["edge"]
                    out_destinations[np.uint64(at)] = local_id
                at += index >= 0
        block["end_edge"] = at
    return True
