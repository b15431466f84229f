"""The first pass of a hop, one lane a row: find the edges that the row may give, and count those that it will."""

import triton.language as tl

from hopkernels.cuda.draws import fork
from hopkernels.cuda.jit import Kernel, own_lanes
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

DAWN = tl.constexpr(-(2**63))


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
    taken: tl.tensor,
    num_rows: tl.int64,
    width: tl.int64,
    owner_shift: tl.int64,
    replace: tl.int64,
    temporal: tl.int64,
    most_recent: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """Fill `rows`, and give `taken` a zero and then each row's edges. The frontier is `counts` less `expanded`."""
    row = own_lanes(BLOCK)
    inside, number = row < num_rows, row // width
    relation, frontier_row = relations + number * RELATION_FIELDS, row - number * width
    fanout = tl.load(relation + FANOUT, inside, 0)
    target = tl.load(relation + DESTINATION_TYPE, inside, 0)
    local_id = tl.load(expanded + target + 1) - tl.load(expanded + target) + frontier_row
    listed = tl.load(counts + target) + local_id
    live = (fanout != 0) & (listed < tl.load(counts + target + 1))

    entry = tl.load(nodes + listed, live, 0)
    owner = entry >> owner_shift
    offset = offsets + tl.load(relation + FIRST_OFFSET, live, 0) + (entry - (owner << owner_shift))
    start, end = tl.load(offset, live, 0), tl.load(offset + 1, live, 0)

    zeros, timed = row * 0, tl.load(relation + TIMED, live, 0) * temporal != 0
    if temporal != 0:  # a row is in order of time, so it narrows to a run of itself
        earliest, latest = tl.load(spans + 2 * owner, timed, 0), tl.load(spans + 2 * owner + 1, timed, 0)
        end = tl.where(timed, first_above(times, start, (end - start) * timed, latest, zeros), end)
        bounded = timed & (earliest > DAWN)
        start = first_above(times, start, (end - start) * bounded, earliest - 1, zeros)

    first_hole, num_holes, all_holes = zeros, zeros, tl.load(hole_count)
    if all_holes > 0:
        first_hole = first_above(holes, zeros, all_holes * live, start - 1, zeros)
        num_holes = first_above(holes, zeros, all_holes * live, end - 1, zeros) - first_hole
    degree = end - start - num_holes

    if most_recent != 0:
        dropped = tl.where(timed & (fanout > 0), tl.maximum(degree - fanout, 0), 0)
        skipped = skip_holes(holes, first_hole, num_holes * (dropped > 0), start + dropped) - (start + dropped)
        start, degree = start + dropped + skipped, degree - dropped
        first_hole, num_holes = first_hole + skipped, num_holes - skipped

    whole = (fanout < 0) | (degree == 0) | ((degree <= fanout) & (replace == 0))
    source = tl.load(relation + SOURCE_TYPE, live, 0)
    first_key = tl.load(types + source * TYPE_FIELDS + FIRST_KEY)
    planned = rows + row * ROW_FIELDS
    tl.store(planned + START, start, live)
    tl.store(planned + DEGREE, degree, live)
    tl.store(planned + DRAWS, tl.where(whole, 0, fanout), inside)
    tl.store(planned + STREAM, fork(fork(tl.load(state), number), frontier_row), live)
    tl.store(planned + LOCAL_ID, local_id, live)
    tl.store(planned + KEY_BASE, first_key + (owner << owner_shift), live)
    tl.store(planned + FIRST_HOLE, first_hole, live)
    tl.store(planned + NUM_HOLES, num_holes, live)
    tl.store(taken + row, zeros, row == 0)
    tl.store(taken + row + 1, tl.where(whole, degree, fanout), inside)
