"""The second pass of a hop, with one lane per edge: pick the edge, read it, and insert its source in the table.

So the edges of a high-degree node are spread over as many programs as they need.
"""

import triton.language as tl

from hopkernels.cuda.jit import device_function, program_lanes
from hopkernels.cuda.launch import Kernel
from hopkernels.cuda.min_table import insert_min
from hopkernels.cuda.random_stream import draw
from hopkernels.cuda.relabel import NEW, insert_nodes
from hopkernels.cuda.search import segment_of, skip_holes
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


@device_function
def read_edge(
    in_edges: tl.tensor, wide: tl.tensor, position: tl.tensor, active: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """The source and the id of the edge at `position`. They are the halves of one word, or two words if `wide`."""
    word = tl.load(in_edges + (position << wide), active, 0)
    source, edge_id = word - (word >> 32 << 32), word >> 32
    if wide != 0:
        source, edge_id = word, tl.load(in_edges + 2 * position + 1, active, 0)
    return source, edge_id


@Kernel
def expand_edges(
    in_edges: tl.tensor,
    totals: tl.tensor,
    holes: tl.tensor,
    hole_totals: tl.tensor,
    types: tl.tensor,
    counts: tl.tensor,
    nodes: tl.tensor,
    rows: tl.tensor,
    edge_starts: tl.tensor,
    prepared: tl.tensor,
    table: tl.tensor,
    keys: tl.tensor,
    staged: tl.tensor,
    num_rows: tl.int64,
    rows_per_type: tl.int64,
    edge_counts_start: tl.int64,
    capacity: tl.int64,
    wide: tl.int64,
    is_picked: tl.int64,
    weighted: tl.int64,
    replace: tl.int64,
    mark_bits: tl.int64,
    table_bits: tl.int64,
    inserts_sources: tl.int64,
    num_to_insert: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """Write every field of each edge to `staged`, except its source, whose key goes to `keys`.

    Args:
        totals, hole_totals: the cumulative weights of the index's edges, and of the holes.
        counts: the row of counts before this hop.
        edge_starts: the number of each row's first edge in this hop, and then the total.
        prepared: the output of `mark_draws` or, if `is_picked`, the positions that an earlier pass picked.
        inserts_sources: whether to insert the sources in `table`, as `relabel` describes.
        num_to_insert: if the table was just emptied, this many lanes also insert the listed nodes in it.
    """
    edge = program_lanes(BLOCK)
    num_edges = tl.load(edge_starts + num_rows)
    if tl.program_id(0).to(tl.int64) * BLOCK < num_to_insert:
        insert_nodes(types, counts, nodes, table, edge_counts_start - 1, table_bits, edge)
    if tl.min(edge) < num_edges:
        active = edge < num_edges
        row = segment_of(edge_starts, num_rows, edge)
        row_fields = rows + row * ROW_FIELDS
        draw_number = edge - tl.load(edge_starts + row)
        fanout = tl.load(row_fields + DRAWS, active, 0)
        degree = tl.load(row_fields + DEGREE, active, 0)
        state = tl.load(row_fields + STREAM, active, 0)
        is_drawn = fanout > 0  # otherwise the row gives all its edges, in order

        offset = draw_number
        if (is_picked == 0) & (replace == 0):
            offset = distinct_draw(state, draw_number, degree - fanout, is_drawn, row, num_rows, prepared, mark_bits)
        elif (is_picked == 0) & (weighted == 0):
            offset = draw(state, draw_number, degree)
        position = tl.load(row_fields + START, active, 0) + tl.where(is_drawn, offset, draw_number)
        first_hole = tl.load(row_fields + FIRST_HOLE, active, 0)
        position = skip_holes(holes, first_hole, tl.load(row_fields + NUM_HOLES, active, 0), position)
        if is_picked != 0:
            position = tl.where(is_drawn, tl.load(prepared + edge, is_drawn, 0), position)
        elif weighted != 0:
            unit = draw(state, draw_number, row_weight(totals, hole_totals, row_fields, is_drawn))
            position = tl.where(is_drawn, edge_at(totals, holes, hole_totals, row_fields, unit, is_drawn)[0], position)

        source, edge_id = read_edge(in_edges, wide, position, active)
        key = tl.load(row_fields + KEY_BASE, active, 0) + source
        if inserts_sources != 0:
            insert_min(table, table_bits, key, edge + NEW, active)
        tl.store(keys + edge, key, active)

        relation = row // rows_per_type
        num_earlier = tl.load(counts + edge_counts_start + relation + 1) - tl.load(
            counts + edge_counts_start + relation
        )
        staged_edge = staged + tl.load(counts + edge_counts_start + num_rows // rows_per_type) + edge
        tl.store(staged_edge + capacity * DESTINATION, tl.load(row_fields + LOCAL_ID, active, 0), active)
        tl.store(staged_edge + capacity * EDGE_ID, edge_id, active)
        tl.store(staged_edge + capacity * RELATION, relation, active)
        tl.store(
            staged_edge + capacity * PLACE, num_earlier + edge - tl.load(edge_starts + relation * rows_per_type), active
        )
