"""The second pass of a hop, one lane an edge: pick it, read it, and stake its claim to be its source's first.

A hub's edges spread over as many programs as they need, like any others.
"""

import triton.language as tl

from hopkernels.cuda.draws import draw
from hopkernels.cuda.jit import Kernel, own_lanes, step
from hopkernels.cuda.lowest import offer
from hopkernels.cuda.relabel import NEW
from hopkernels.cuda.search import run_of, skip_holes
from hopkernels.cuda.tables import (
    DEGREE,
    DESTINATION,
    DRAWS,
    EDGE_ID,
    FIRST_HOLE,
    KEY_BASE,
    LOCAL_ID,
    NUM_HOLES,
    PLACE,
    RELATION,
    ROW_FIELDS,
    START,
    STREAM,
)
from hopkernels.cuda.uniform import distinct_draw
from hopkernels.cuda.weighted import edge_at, row_weight


@step
def read_edge(
    in_edges: tl.tensor, wide: tl.tensor, position: tl.tensor, live: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """The source and the id of the edge at `position`, which are the halves of one word unless the index is wide."""
    word = tl.load(in_edges + (position << wide), live, 0)
    source, edge_id = word - (word >> 32 << 32), word >> 32
    if wide != 0:
        source, edge_id = word, tl.load(in_edges + 2 * position + 1, live, 0)
    return source, edge_id


@Kernel
def expand_edges(
    in_edges: tl.tensor,
    totals: tl.tensor,
    holes: tl.tensor,
    hole_totals: tl.tensor,
    counts: tl.tensor,
    rows: tl.tensor,
    before: tl.tensor,
    aid: tl.tensor,
    table: tl.tensor,
    keys: tl.tensor,
    staged: tl.tensor,
    num_rows: tl.int64,
    width: tl.int64,
    edges_at: tl.int64,
    room: tl.int64,
    wide: tl.int64,
    weighted: tl.int64,
    replace: tl.int64,
    mark_bits: tl.int64,
    table_bits: tl.int64,
    claims: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """Stage all of each edge but its source, whose key goes to `keys`.

    `before` has the edges ahead of each row. `aid` has what `mark_draws` or `pick_by_weight` left, if one ran.
    """
    edge, total = own_lanes(BLOCK), tl.load(before + num_rows)
    if tl.min(edge) < total:
        live, row = edge < total, run_of(before, num_rows, edge)
        planned, number = rows + row * ROW_FIELDS, edge - tl.load(before + row)
        fanout, degree = tl.load(planned + DRAWS, live, 0), tl.load(planned + DEGREE, live, 0)
        state, drawn = tl.load(planned + STREAM, live, 0), fanout > 0

        offset = number
        if (weighted == 0) & (replace == 0):
            offset = distinct_draw(state, number, degree - fanout, drawn, row, num_rows, aid, mark_bits)
        elif weighted == 0:
            offset = draw(state, number, degree)
        position = tl.load(planned + START, live, 0) + tl.where(drawn, offset, number)
        first_hole = tl.load(planned + FIRST_HOLE, live, 0)
        position = skip_holes(holes, first_hole, tl.load(planned + NUM_HOLES, live, 0), position)
        if (weighted != 0) & (replace == 0):
            position = tl.where(drawn, tl.load(aid + edge, drawn, 0), position)
        elif weighted != 0:
            unit = draw(state, number, row_weight(totals, hole_totals, planned, drawn))
            position = tl.where(drawn, edge_at(totals, holes, hole_totals, planned, unit, drawn)[0], position)

        source, edge_id = read_edge(in_edges, wide, position, live)
        key = tl.load(planned + KEY_BASE, live, 0) + source
        if claims != 0:
            offer(table, table_bits, key, edge + NEW, live)
        tl.store(keys + edge, key, live)

        relation = row // width
        so_far = tl.load(counts + edges_at + relation + 1) - tl.load(counts + edges_at + relation)
        own = staged + tl.load(counts + edges_at + num_rows // width) + edge
        tl.store(own + room * DESTINATION, tl.load(planned + LOCAL_ID, live, 0), live)
        tl.store(own + room * EDGE_ID, edge_id, live)
        tl.store(own + room * RELATION, relation, live)
        tl.store(own + room * PLACE, so_far + edge - tl.load(before + relation * width), live)
