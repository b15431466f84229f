"""The first pass of a hop: find the frontier's rows, count the edges that they will give, and cut them into blocks."""

import numpy as np

from hopkernels.cpu.eligible_edges import narrow_to_most_recent, narrow_to_time_spans, subtract_holes
from hopkernels.cpu.intrinsics import PREFETCH_THRESHOLD, prefetch
from hopkernels.cpu.jit import inline, kernel, subroutine
from hopkernels.interface import NOT_DISJOINT, Array

# A block's output and the cache lines that it reads should fit in a core's L2 cache.
BLOCK_EDGES = 1024
_PREFETCH_ROWS = 64
# Rows are added to a block up to this many at a time, which costs less than adding them one by one.
_MAX_STRIDE = 64

PLANNED, NEEDS_ROWS, NEEDS_NODES, BAD_OFFSETS = range(4)


@kernel
def plan_hop(
    offsets: Array | None,
    num_edges: int,
    fanouts: Array,
    replace: bool,
    expand_all: bool,
    owner_shift: int,
    times: Array | None,
    spans: Array | None,
    most_recent: bool,
    holes: Array,
    row_holes: Array,
    node_lists: Array,
    nodes: Array,
    relations: Array,
    rows: Array,
    blocks: Array,
) -> tuple[int, int, int]:
    """Plan one hop, and assign output columns, by type, to the edges of all hops so far.

    Args:
        offsets, times: as in `Index`. If `times` is None, the temporal code is left out of the compiled kernel.
            If `offsets` is None, `rows` already holds the frontier's rows.
        num_edges: the length of the index, against which offsets are validated.
        fanouts: this hop's, by edge type.
        replace, expand_all, most_recent: as in `Rules`.
        spans: as in `Request`.
        holes: the ascending positions of the excluded edges.
        node_lists, nodes, relations: the batch so far. The two tables are updated for this hop.
        row_holes, rows, blocks: the outputs, which `tables` describes.

    Returns:
        The status, the number of blocks, and the number of edges of all hops. After NEEDS_ROWS nothing has changed,
        and the second value is the length that the outputs need. After NEEDS_NODES the plan is complete, but the node
        lists must grow before the hop is expanded.
    """
    num_rows = 0
    for edge_type in range(len(relations)):
        if fanouts[edge_type] != 0:
            destination_list = node_lists[relations[edge_type]["destination"]]
            num_rows += destination_list["count"] - (0 if expand_all else destination_list["num_expanded"])
    if num_rows > len(rows):
        return NEEDS_ROWS, num_rows, 0

    for node_type in range(len(node_lists)):
        node_lists[node_type]["needed"] = node_lists[node_type]["count"] + 1  # `relabel_one` writes one spare entry
    num_rows = num_blocks = end_edge = 0
    for edge_type in range(len(relations)):
        relation, fanout = relations[edge_type], fanouts[edge_type]
        relation["previous_start"], relation["previous_count"] = relation["start"], relation["count"]
        relation["start"] = end_edge
        end_edge += relation["count"]

        # Find the frontier's rows, and narrow them to their eligible edges.
        destination_list = node_lists[relation["destination"]]
        first_id = 0 if expand_all else destination_list["num_expanded"]
        end_id = destination_list["count"] if fanout else 0
        frontier = nodes[destination_list["start"] + first_id : destination_list["start"] + end_id]
        of_type = slice(num_rows, num_rows + len(frontier))
        if offsets is not None:  # noqa: SIM102  # Numba prunes only a bare test for None
            if not _find_rows(offsets[relation["first_offset"] :], num_edges, owner_shift, frontier, rows[of_type]):
                return BAD_OFFSETS, 0, 0
        if times is not None and spans is not None:  # noqa: SIM102
            if relation["timed"]:
                narrow_to_time_spans(times, spans, owner_shift, frontier, rows[of_type])
        if len(holes):
            # Only the seeds' rows have holes, and only a disjoint batch can list a seed's node again.
            num_candidates = destination_list["num_seeds"] - first_id if owner_shift == NOT_DISJOINT else len(frontier)
            subtract_holes(holes, num_candidates, rows[of_type], row_holes[of_type])
        if times is not None:  # noqa: SIM102
            if most_recent and relation["timed"] and fanout > 0:
                narrow_to_most_recent(fanout, holes, rows, row_holes, num_rows, len(frontier))

        # Cut the rows into blocks. A block with no edges is overwritten by the next.
        row = 0
        stride = max(1, min(_MAX_STRIDE, BLOCK_EDGES // (4 * fanout))) if fanout > 0 else 1
        while row < len(frontier):
            block = blocks[num_blocks]
            block["relation"] = edge_type
            block["fanout"] = fanout
            block["first_row"] = num_rows + row
            block["first_edge"] = end_edge
            block["frontier_row"] = row
            block["local_id"] = first_id + row
            edge_limit = end_edge + BLOCK_EDGES
            while row < len(frontier) and end_edge < edge_limit:
                added_rows = rows[num_rows + row : num_rows + min(row + stride, len(frontier))]
                end_edge += _count_sampled_edges(added_rows, fanout, replace)
                row += len(added_rows)
            block["end_row"] = num_rows + row
            block["end_edge"] = end_edge
            num_blocks += end_edge > block["first_edge"]
        num_rows += len(frontier)
        relation["count"] = end_edge - relation["start"]

        # Every new edge could bring a new node.
        source_list = node_lists[relation["source"]]
        source_list["needed"] += relation["count"] - relation["previous_count"]
        if owner_shift == NOT_DISJOINT:
            source_list["needed"] = min(source_list["needed"], source_list["count"] + source_list["graph_size"] + 1)

    status = PLANNED
    for node_type in range(len(node_lists)):
        node_lists[node_type]["num_expanded"] = node_lists[node_type]["count"]
        if node_lists[node_type]["needed"] > node_lists[node_type]["capacity"]:
            status = NEEDS_NODES
    return status, num_blocks, end_edge


@inline
def _count_sampled_edges(rows: Array, fanout: int, replace: bool) -> int:
    total = 0
    for row in range(len(rows)):
        total += _sample_size(rows[row]["degree"], fanout, replace)
    return total


@inline
def _sample_size(degree: int, fanout: int, replace: bool) -> int:
    """How many edges a row of this degree gives."""
    if fanout < 0 or degree == 0:
        return degree
    return fanout if replace else min(degree, fanout)


@subroutine
def _find_rows(offsets: Array, num_edges: int, owner_shift: int, frontier: Array, rows: Array) -> bool:
    """Fill `rows` from the offsets of the frontier's nodes. Returns False if an offset is out of range."""
    node_mask = (1 << owner_shift) - 1
    num_prefetching = len(frontier) - _PREFETCH_ROWS if num_edges > PREFETCH_THRESHOLD else 0
    error_bits = 0
    for row in range(num_prefetching):
        prefetch(offsets, frontier[np.uint64(row + _PREFETCH_ROWS)] & node_mask)
        error_bits |= _find_row(offsets, num_edges, frontier[row] & node_mask, rows[row])
    for row in range(max(0, num_prefetching), len(frontier)):
        error_bits |= _find_row(offsets, num_edges, frontier[np.uint64(row)] & node_mask, rows[np.uint64(row)])
    return error_bits >= 0


@inline
def _find_row(offsets: Array, num_edges: int, node: int, row: np.void) -> int:
    """Returns a negative number unless `0 <= start <= end <= num_edges`. ORing the sign bits avoids branches."""
    start, end = int(offsets[np.uint64(node)]), int(offsets[np.uint64(node + 1)])
    row["start"] = start
    row["degree"] = end - start
    return start | end | (end - start) | (num_edges - end)
