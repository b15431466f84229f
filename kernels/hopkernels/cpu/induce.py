"""The induced subgraph: every edge of the graph between a batch's nodes.

It is planned as a hop that takes all edges of all nodes. One pass counts the edges that each block keeps,
and a second writes them.
"""

import numpy as np

from hopkernels.cpu.intrinsics import prefetch
from hopkernels.cpu.jit import kernel, step
from hopkernels.cpu.relabel import look_up
from hopkernels.cpu.tables import DESTINATION, EDGE_ID, SOURCE
from hopkernels.problem import Array

_AHEAD = 8
_ENTRIES_A_LINE = 8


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
    for number in range(len(blocks)):
        block, relation = blocks[number], relations[blocks[number]["relation"]]
        sources, targets = lists[relation["source"]], nodes[lists[relation["destination"]]["at"] :]
        at, last_row = block["first_edge"] * writing, blocks[-1]["end_row"] - 1
        for row in range(block["first_row"], block["end_row"]):
            coming = rows[np.uint64(min(row + _AHEAD, last_row))]["start"]
            for line in range(4):
                prefetch(in_edges, coming + line * _ENTRIES_A_LINE)
            local_id = block["local_id"] + row - block["first_row"]
            first_key = sources["first_key"] + (targets[local_id] >> owner_shift << owner_shift)
            first_hole, num_holes = (row_holes[row]["first"], row_holes[row]["count"]) if len(holes) else (0, 0)
            start = rows[row]["start"]
            row_end = start + rows[row]["degree"] + num_holes
            for gap in range(num_holes + 1):  # the runs between the row's holes
                end = holes[first_hole + gap] if gap < num_holes else row_end
                if writing:
                    at = _write(in_edges[start:end], table, base, first_key, local_id, at, edges)
                else:
                    kept = _count(in_edges[start:end], table, base, first_key, sources["size"])
                    if kept < 0:
                        return False
                    at += kept
                start = end + 1
        block["end_edge"] = at
    return True


@step
def _count(entries: Array, table: Array, base: int, first_key: int, num_sources: int) -> int:
    """How many of these edges come from the batch's nodes, or -1 if one comes from no node."""
    kept = 0
    for i in range(len(entries)):
        source = np.int64(entries[i]["source"])
        if np.uint64(source) >= np.uint64(num_sources):
            return -1
        kept += look_up(table, base, first_key + source) >= 0
    return kept


@step
def _write(entries: Array, table: Array, base: int, first_key: int, local_id: int, at: int, edges: Array) -> int:
    sources, destinations, ids = edges[SOURCE], edges[DESTINATION], edges[EDGE_ID]
    for i in range(len(entries)):
        index = look_up(table, base, first_key + entries[i]["source"])
        if index >= 0:
            sources[np.uint64(at)] = index
            destinations[np.uint64(at)] = local_id
            ids[np.uint64(at)] = entries[i]["edge"]
            at += 1
    return at
