"""The first pass of a hop, with one lane per row: find the row's eligible edges, and count those that it will give."""

import triton.language as tl

from hopkernels.cuda.jit import program_lanes
from hopkernels.cuda.launch import Kernel
from hopkernels.cuda.random_stream import fork
from hopkernels.cuda.search import first_above, skip_holes
from hopkernels.cuda.tables import (
    DEGREE,
    DESTINATION_TYPE,
    DRAWS,
    FANOUT,
    FIRST_HOLE,
    FIRST_KEY,
    FIRST_OFFSET,
    KEY_BASE,
    LOCAL_ID,
    NUM_HOLES,
    RELATION_FIELDS,
    ROW_FIELDS,
    SOURCE_TYPE,
    START,
    STREAM,
    TIMED,
    TYPE_FIELDS,
)

MIN_TIME = tl.constexpr(-(2**63))


@Kernel
def plan_rows(
    offsets: tl.tensor,
    times: tl.tensor,
    types: tl.tensor,
    relations: tl.tensor,
    state: tl.tensor,
    spans: tl.tensor,
    holes: tl.tensor,
    hole_count: tl.tensor,
    nodes: tl.tensor,
    expanded: tl.tensor,
    counts: tl.tensor,
    rows: tl.tensor,
    row_sizes: tl.tensor,
    num_rows: tl.int64,
    rows_per_type: tl.int64,
    owner_shift: tl.int64,
    replace: tl.int64,
    temporal: tl.int64,
    most_recent: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """Fill `rows`, and give `row_sizes` a zero and then the number of edges that each row gives.

    `expanded` and `counts` are rows of counts. The frontier is the nodes that `counts` has and `expanded` does not.
    """
    row = program_lanes(BLOCK)
    in_range = row < num_rows
    edge_type = row // rows_per_type
    relation = relations + edge_type * RELATION_FIELDS
    frontier_row = row - edge_type * rows_per_type
    fanout = tl.load(relation + FANOUT, in_range, 0)
    destination_type = tl.load(relation + DESTINATION_TYPE, in_range, 0)
    local_id = tl.load(expanded + destination_type + 1) - tl.load(expanded + destination_type) + frontier_row
    list_index = tl.load(counts + destination_type) + local_id
    active = (fanout != 0) & (list_index < tl.load(counts + destination_type + 1))

    entry = tl.load(nodes + list_index, active, 0)
    owner = entry >> owner_shift
    offset = offsets + tl.load(relation + FIRST_OFFSET, active, 0) + (entry - (owner << owner_shift))
    start, end = tl.load(offset, active, 0), tl.load(offset + 1, active, 0)

    zeros = row * 0
    timed = tl.load(relation + TIMED, active, 0) * temporal != 0
    if temporal != 0:  # rows are sorted by time. A search of length 0 leaves a lane's `start` unchanged
        earliest, latest = tl.load(spans + 2 * owner, timed, 0), tl.load(spans + 2 * owner + 1, timed, 0)
        end = tl.where(timed, first_above(times, start, (end - start) * timed, latest, zeros), end)
        has_earliest = timed & (earliest > MIN_TIME)
        start = first_above(times, start, (end - start) * has_earliest, earliest - 1, zeros)

    first_hole, num_holes = zeros, zeros
    total_holes = tl.load(hole_count)
    if total_holes > 0:
        first_hole = first_above(holes, zeros, total_holes * active, start - 1, zeros)
        num_holes = first_above(holes, zeros, total_holes * active, end - 1, zeros) - first_hole
    degree = end - start - num_holes

    if most_recent != 0:
        dropped = tl.where(timed & (fanout > 0), tl.maximum(degree - fanout, 0), 0)
        skipped = skip_holes(holes, first_hole, num_holes * (dropped > 0), start + dropped) - (start + dropped)
        start = start + dropped + skipped
        degree -= dropped
        first_hole += skipped
        num_holes -= skipped

    takes_all = (fanout < 0) | (degree == 0) | ((degree <= fanout) & (replace == 0))
    source_type = tl.load(relation + SOURCE_TYPE, active, 0)
    first_key = tl.load(types + source_type * TYPE_FIELDS + FIRST_KEY)
    row_fields = rows + row * ROW_FIELDS
    tl.store(row_fields + START, start, active)
    tl.store(row_fields + DEGREE, degree, active)
    tl.store(row_fields + DRAWS, tl.where(takes_all, 0, fanout), in_range)
    tl.store(row_fields + STREAM, fork(fork(tl.load(state), edge_type), frontier_row), active)
    tl.store(row_fields + LOCAL_ID, local_id, active)
    tl.store(row_fields + KEY_BASE, first_key + (owner << owner_shift), active)
    tl.store(row_fields + FIRST_HOLE, first_hole, active)
    tl.store(row_fields + NUM_HOLES, num_holes, active)
    tl.store(row_sizes + row, zeros, row == 0)
    tl.store(row_sizes + row + 1, tl.where(takes_all, degree, fanout), in_range)
