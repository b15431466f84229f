"""The induced subgraph: every edge of the graph between a batch's nodes.

It is planned as a hop that takes all edges of all nodes. One pass counts the edges that each block keeps,
and a second writes them.
"""

import numpy as np

from hopkernels.cpu.intrinsics import prefetch
from hopkernels.cpu.jit import inline, kernel
from hopkernels.cpu.relabel import look_up
from hopkernels.cpu.tables import DESTINATION, EDGE_ID, SOURCE
from hopkernels.interface import Array

_PREFETCH_ROWS = 8
_EDGES_PER_LINE = 8


@kernel
def induce_blocks(
    blocks: Array,
    is_writing: bool,
    in_edges: Array,
    owner_shift: int,
    holes: Array,
    row_holes: Array,
    node_lists: Array,
    nodes: Array,
    table: Array,
    base: int,
    relations: Array,
    rows: Array,
    edges: Array,
) -> bool:
    """Count each block's edges into its `end_edge`, or if `is_writing`, write them to `edges` from its `first_edge` on.

    The other arguments are as in `expand_hop`. Returns False if the index holds an invalid node id.
    """
    for i in range(len(blocks)):
        block = blocks[i]
        relation = relations[block["relation"]]
        source_list = node_lists[relation["source"]]
        destination_nodes = nodes[node_lists[relation["destination"]]["start"] :]
        column = block["first_edge"] if is_writing else 0
        last_row = blocks[-1]["end_row"] - 1
        for row in range(block["first_row"], block["end_row"]):
            upcoming_start = rows[np.uint64(min(row + _PREFETCH_ROWS, last_row))]["start"]
            for line in range(4):
                prefetch(in_edges, upcoming_start + line * _EDGES_PER_LINE)
            local_id = block["local_id"] + row - block["first_row"]
            owner = destination_nodes[local_id] >> owner_shift
            first_key = source_list["first_key"] + (owner << owner_shift)
            first_hole, num_holes = (row_holes[row]["first"], row_holes[row]["count"]) if len(holes) else (0, 0)
            start = rows[row]["start"]
            row_end = start + rows[row]["degree"] + num_holes
            for segment in range(num_holes + 1):  # the parts of the row between its holes
                end = holes[first_hole + segment] if segment < num_holes else row_end
                if is_writing:
                    column = _write_kept(in_edges[start:end], table, base, first_key, local_id, column, edges)
                else:
                    num_kept = _count_kept(in_edges[start:end], table, base, first_key, source_list["graph_size"])
                    if num_kept < 0:
                        return False
                    column += num_kept
                start = end + 1
        block["end_edge"] = column
    return True


@inline
def _count_kept(entries: Array, table: Array, base: int, first_key: int, num_sources: int) -> int:
    """How many of these edges come from the batch's nodes, or -1 if a source is out of range."""
    num_kept = 0
    for i in range(len(entries)):
        source = np.int64(entries[i]["source"])
        if np.uint64(source) >= np.uint64(num_sources):
            return -1
        num_kept += look_up(table, base, first_key + source) >= 0
    return num_kept


@inline
def _write_kept(
    entries: Array, table: Array, base: int, first_key: int, destination: int, column: int, edges: Array
) -> int:
    """Write the edges that come from the batch's nodes, from `column` on. Returns the next free column."""
    sources, destinations, edge_ids = edges[SOURCE], edges[DESTINATION], edges[EDGE_ID]
    for i in range(len(entries)):
        local_id = look_up(table, base, first_key + entries[i]["source"])
        if local_id >= 0:
            sources[np.uint64(column)] = local_id
            destinations[np.uint64(column)] = destination
            edge_ids[np.uint64(column)] = entries[i]["edge"]
            column += 1
    return column
