"""The first pass of a hop: find the frontier's rows, count their edges and cut them into blocks."""

import numpy as np

from hopkernels.cpu.intrinsics import NEAR, prefetch
from hopkernels.cpu.jit import kernel, routine, step
from hopkernels.cpu.narrow import keep_last, keep_timely, note_holes
from hopkernels.problem import SHARED, Array

# A block's output and the cache lines that it reads should fit in a core's L2 cache.
BLOCK_EDGES = 1024
_AHEAD = 64
# Rows join a block up to this many at a time, which costs less than one by one.
_MOST_STRIDE = 64

PLANNED, NEEDS_ROWS, NEEDS_NODES, BAD_OFFSETS = range(4)


@step
def edges_taken(degree: int, fanout: int, replace: bool) -> int:
    """How many edges a row of this degree gives."""
    if fanout < 0 or degree == 0:
        return degree
    return fanout if replace else min(degree, fanout)


@kernel
def plan_hop(
    offsets: Array,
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
    lists: Array,
    nodes: Array,
    relations: Array,
    rows: Array,
    blocks: Array,
) -> tuple[int, int, int]:
    """Fill `rows` and `blocks`, and lay out the edges of all hops so far by type.

    Returns (status, blocks, edges). NEEDS_ROWS changes nothing and gives the length that `rows` and
    `blocks` need in place of the blocks. NEEDS_NODES is a finished plan whose node lists must grow.
    With no `times`, the code for them is left out of the compiled kernel.
    """
    num_rows = 0
    for number in range(len(relations)):
        if fanouts[number] != 0:
            targets = lists[relations[number]["destination"]]
            num_rows += targets["count"] - (0 if expand_all else targets["expanded"])
    if num_rows > len(rows):
        return NEEDS_ROWS, num_rows, 0

    for number in range(len(lists)):
        lists[number]["needed"] = lists[number]["count"] + 1
    num_rows = num_blocks = end_edge = 0
    for number in range(len(relations)):
        relation, fanout = relations[number], fanouts[number]
        relation["earlier_at"], relation["earlier_count"] = relation["at"], relation["count"]
        relation["at"] = end_edge
        end_edge += relation["count"]
        targets = lists[relation["destination"]]
        first_id = 0 if expand_all else targets["expanded"]
        frontier = nodes[targets["at"] + first_id : targets["at"] + (targets["count"] if fanout else 0)]
        own = slice(num_rows, num_rows + len(frontier))
        if not _find_rows(offsets[relation["first_offset"] :], num_edges, owner_shift, frontier, rows[own]):
            return BAD_OFFSETS, 0, 0
        if times is not None and spans is not None:  # noqa: SIM102  # Numba prunes only such a plain test
            if relation["timed"]:
                keep_timely(times, spans, owner_shift, frontier, rows[own])
        if len(holes):
            # Holes are in the rows of seeds, which only a disjoint batch lists again.
            suspects = targets["seeds"] - first_id if owner_shift == SHARED else len(frontier)
            note_holes(holes, suspects, rows[own], row_holes[own])
        if times is not None:  # noqa: SIM102
            if most_recent and relation["timed"] and fanout > 0:
                keep_last(fanout, holes, rows, row_holes, num_rows, len(frontier))

        row, stride = 0, max(1, min(_MOST_STRIDE, BLOCK_EDGES // (4 * fanout))) if fanout > 0 else 1
        while row < len(frontier):
            block = blocks[num_blocks]
            block["relation"], block["fanout"] = number, fanout
            block["first_row"], block["first_edge"] = num_rows + row, end_edge
            block["frontier_row"], block["local_id"] = row, first_id + row
            full = end_edge + BLOCK_EDGES
            while row < len(frontier) and end_edge < full:
                joining = rows[num_rows + row : num_rows + min(row + stride, len(frontier))]
                end_edge += _edges_of(joining, fanout, replace)
                row += len(joining)
            block["end_row"], block["end_edge"] = num_rows + row, end_edge
            num_blocks += end_edge > block["first_edge"]
        num_rows += len(frontier)
        relation["count"] = end_edge - relation["at"]
        sources = lists[relation["source"]]
        sources["needed"] += relation["count"] - relation["earlier_count"]
        if owner_shift == SHARED:
            sources["needed"] = min(sources["needed"], sources["count"] + sources["size"] + 1)

    status = PLANNED
    for number in range(len(lists)):
        lists[number]["expanded"] = lists[number]["count"]
        if lists[number]["needed"] > lists[number]["room"]:
            status = NEEDS_NODES
    return status, num_blocks, end_edge


@step
def _edges_of(rows: Array, fanout: int, replace: bool) -> int:
    total = 0
    for row in range(len(rows)):
        total += edges_taken(rows[row]["degree"], fanout, replace)
    return total


@routine
def _find_rows(offsets: Array, num_edges: int, owner_shift: int, frontier: Array, rows: Array) -> bool:
    """False if an offset is out of range."""
    node_bits, announced, faults = (1 << owner_shift) - 1, (len(frontier) - _AHEAD) * (num_edges > NEAR), 0
    for row in range(announced):
        prefetch(offsets, frontier[np.uint64(row + _AHEAD)] & node_bits)
        faults |= _find_row(offsets, num_edges, frontier[row] & node_bits, rows[row])
    for row in range(max(0, announced), len(frontier)):
        faults |= _find_row(offsets, num_edges, frontier[np.uint64(row)] & node_bits, rows[np.uint64(row)])
    return faults >= 0


@step
def _find_row(offsets: Array, num_edges: int, node: int, row: np.void) -> int:
    """Negative if an offset is out of range."""
    start, end = int(offsets[np.uint64(node)]), int(offsets[np.uint64(node + 1)])
    row["start"], row["degree"] = start, end - start
    return start | end | end - start | num_edges - end
