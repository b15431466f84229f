"""Picking edges by LABOR-0, as `cpu.labor` does. A program takes `BLOCK` rows, and reads `LANES` edges of each at once.

Under either rule, a row keeps the edges whose rank is at most some cutoff. One pass finds the cutoff and counts the
edges. After a prefix sum, a second lists them.
"""

import triton.language as tl

from hopkernels import interface
from hopkernels.cuda.expand import read_edge
from hopkernels.cuda.jit import any_of, device_function, program_lanes
from hopkernels.cuda.launch import Kernel
from hopkernels.cuda.random_stream import fork, node_value
from hopkernels.cuda.search import skip_holes
from hopkernels.cuda.tables import (
    CUTOFF,
    DEGREE,
    DRAWS,
    FIRST_HOLE,
    NUM_HOLES,
    RELATION_FIELDS,
    ROW_FIELDS,
    SOURCE_TYPE,
    START,
    STREAM,
)

# A warp for each row.
ROWS_PER_PROGRAM, LANES_PER_ROW = 4, 32

OFFSET_BITS = tl.constexpr(interface.OFFSET_BITS)
MAX_OFFSET = tl.constexpr(2**interface.OFFSET_BITS - 1)
MAX_RANK = tl.constexpr(2**63 - 1)


@device_function
def _edges_within(
    in_edges: tl.tensor,
    wide: tl.tensor,
    holes: tl.tensor,
    row_fields: tl.tensor,
    state: tl.tensor,
    cutoff: tl.tensor,
    degree: tl.tensor,
    first: tl.tensor,
    LANES: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """For each row's edges from `first` on: their positions, and 1 for those whose rank is at most the cutoff."""
    offset = first + tl.arange(0, LANES)[None, :] + degree[:, None] * 0
    active = offset < degree[:, None]
    start = tl.load(row_fields + START, degree > 0, 0)[:, None]
    first_hole = tl.load(row_fields + FIRST_HOLE, degree > 0, 0)[:, None]
    num_holes = tl.load(row_fields + NUM_HOLES, degree > 0, 0)[:, None]
    position = skip_holes(holes, first_hole, num_holes * active, start + offset)
    rank = node_value(state[:, None], read_edge(in_edges, wide, position, active)[0]) << OFFSET_BITS | offset
    return position, (active & (rank <= cutoff[:, None])).to(tl.int32)


@Kernel
def count_labor(
    in_edges: tl.tensor,
    holes: tl.tensor,
    relations: tl.tensor,
    state: tl.tensor,
    rows: tl.tensor,
    row_sizes: tl.tensor,
    num_rows: tl.int64,
    rows_per_type: tl.int64,
    wide: tl.int64,
    is_exact: tl.int64,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """For each row that `plan_rows` gave draws, set its `CUTOFF`, the `STREAM` of its sources, and its size.

    An exact fanout's cutoff is found by bisection, which reads the row about log2(degree) times.
    """
    row = program_lanes(BLOCK)
    row_fields = rows + row * ROW_FIELDS
    fanout = tl.load(row_fields + DRAWS, row < num_rows, 0)
    is_drawn = fanout > 0
    degree = tl.load(row_fields + DEGREE, is_drawn, 1)
    source_type = tl.load(relations + row // rows_per_type * RELATION_FIELDS + SOURCE_TYPE, is_drawn, 0)
    type_state = fork(tl.load(state), source_type)

    cutoff = ((fanout << 32) - 1) // degree << OFFSET_BITS | MAX_OFFSET
    lowest, highest, size = row * 0, row * 0 + MAX_RANK, row * 0
    searching = is_drawn
    while any_of(searching):
        unread = degree * searching
        count, first, longest = row * 0, num_rows * 0, tl.max(unread)
        while first < longest:
            kept = _edges_within(in_edges, wide, holes, row_fields, type_state, cutoff, unread, first, LANES)[1]
            count += tl.sum(kept, 1)
            first += LANES
        size = tl.where(searching, count, size)
        searching &= (count != fanout) & (is_exact != 0)
        lowest = tl.where(count < fanout, cutoff + 1, lowest)
        highest = tl.where(count < fanout, highest, cutoff)
        cutoff = tl.where(searching, lowest + ((highest - lowest) >> 1), cutoff)
    tl.store(row_fields + CUTOFF, cutoff, is_drawn)
    tl.store(row_fields + STREAM, type_state, is_drawn)
    tl.store(row_sizes + row + 1, size, is_drawn)


@Kernel
def pick_labor(
    in_edges: tl.tensor,
    holes: tl.tensor,
    rows: tl.tensor,
    edge_starts: tl.tensor,
    picks: tl.tensor,
    num_rows: tl.int64,
    wide: tl.int64,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Write the positions of the edges that `count_labor` counted to `picks`, in the order of their rows."""
    row = program_lanes(BLOCK)
    row_fields = rows + row * ROW_FIELDS
    is_drawn = tl.load(row_fields + DRAWS, row < num_rows, 0) > 0
    degree = tl.load(row_fields + DEGREE, is_drawn, 0)
    state, cutoff = tl.load(row_fields + STREAM, is_drawn, 0), tl.load(row_fields + CUTOFF, is_drawn, 0)
    next_pick = tl.load(edge_starts + row, is_drawn, 0)
    first, longest = num_rows * 0, tl.max(degree)
    while first < longest:
        position, kept = _edges_within(in_edges, wide, holes, row_fields, state, cutoff, degree, first, LANES)
        tl.store(picks + next_pick[:, None] + tl.cumsum(kept, 1) - 1, position, kept != 0)
        next_pick += tl.sum(kept, 1)
        first += LANES
