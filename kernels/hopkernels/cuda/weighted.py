"""Picking a row's edges in proportion to their weights, with exactly the same picks as `cpu.weighted`.

A draw is a unit of the remaining weight. It is moved past the edges that earlier draws took, then past the holes, and
its edge is then found by binary search in the cumulative weights.
"""

import triton.language as tl

from hopkernels.cuda.jit import device_function, program_lanes
from hopkernels.cuda.launch import Kernel
from hopkernels.cuda.random_stream import draw
from hopkernels.cuda.search import first_above
from hopkernels.cuda.tables import DEGREE, DRAWS, FIRST_HOLE, NUM_HOLES, ROW_FIELDS, START, STREAM

# The tile of `pick_by_weight`, as (rows per program, lanes per row). It is wide above a fanout of `MANY_DRAWS`.
NARROW = (32, 16)
WIDE = (2, 256)
MANY_DRAWS = 256


@device_function
def row_weight(totals: tl.tensor, hole_totals: tl.tensor, row_fields: tl.tensor, active: tl.tensor) -> tl.tensor:
    """The total weight of a planned row, without its holes."""
    start = tl.load(row_fields + START, active, 0)
    num_holes = tl.load(row_fields + NUM_HOLES, active, 0)
    end = start + tl.load(row_fields + DEGREE, active, 0) + num_holes
    row_hole_totals = hole_totals + tl.load(row_fields + FIRST_HOLE, active, 0)
    hole_weight = tl.load(row_hole_totals + num_holes, num_holes > 0, 0) - tl.load(row_hole_totals, num_holes > 0, 0)
    return tl.load(totals + end, active, 0) - tl.load(totals + start, active, 0) - hole_weight


@device_function
def edge_at(
    totals: tl.tensor,
    holes: tl.tensor,
    hole_totals: tl.tensor,
    row_fields: tl.tensor,
    unit: tl.tensor,
    active: tl.tensor,
) -> tuple[tl.tensor, tl.tensor]:
    """The position of the edge that has this unit of `row_weight`, and how far into that edge the unit is."""
    start = tl.load(row_fields + START, active, 0)
    num_holes = tl.load(row_fields + NUM_HOLES, active, 0)
    first_hole = tl.load(row_fields + FIRST_HOLE, active, 0)
    base = tl.load(totals + start, active, 0)
    hole_base = tl.load(hole_totals + first_hole, num_holes > 0, 0)
    # A binary search for the first hole after the unit.
    hole, count = first_hole, num_holes
    longest = tl.max(num_holes)
    while longest > 0:
        half = count >> 1
        weight_before = tl.load(totals + tl.load(holes + hole + half, count > 0, 0), count > 0, 0) - base
        hole_weight = tl.load(hole_totals + hole + half, count > 0, 0) - hole_base
        hole = tl.where(weight_before - hole_weight <= unit, hole + count - half, hole)
        count = half
        longest >>= 1
    unit += tl.load(hole_totals + hole, num_holes > 0, 0) - hole_base
    position = first_above(totals, start, tl.load(row_fields + DEGREE, active, 0) + num_holes, unit, base) - 1
    return position, unit - (tl.load(totals + position, active, 0) - base)


@Kernel
def pick_by_weight(
    totals: tl.tensor,
    holes: tl.tensor,
    hole_totals: tl.tensor,
    rows: tl.tensor,
    edge_starts: tl.tensor,
    taken: tl.tensor,
    picks: tl.tensor,
    num_rows: tl.int64,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Write to `picks` the positions that each row draws without replacement. A row's draws run one after another.

    `taken` is scratch, with three entries for each drawn edge: two copies of the remaining weight before it, and its
    weight. Each draw reads one copy and writes the other, so one barrier per draw keeps a program's threads in step.
    """
    row = program_lanes(BLOCK)
    row_fields = rows + row * ROW_FIELDS
    fanout = tl.load(row_fields + DRAWS, row < num_rows, 0)
    state = tl.load(row_fields + STREAM, fanout > 0, 0)
    first_edge = tl.load(edge_starts + row, fanout > 0, 0)
    remaining = row_weight(totals, hole_totals, row_fields, fanout > 0)
    last_weight_before, last_weight = row * 0, row * 0
    max_fanout = tl.max(fanout)
    draw_number = max_fanout * 0
    while draw_number < max_fanout:
        active = draw_number < fanout
        unit = draw(state, draw_number, remaining)
        # Sum the weights of the taken edges before the unit, and update their entries for the previous draw.
        skipped = row * 0
        done = draw_number * 0
        while done < draw_number:
            earlier = done + tl.arange(0, LANES)[None, :]
            is_stored = active[:, None] & (earlier < draw_number - 1)
            is_newest = active[:, None] & (earlier == draw_number - 1)
            entry = taken + 3 * (first_edge[:, None] + earlier)
            weight_before = tl.load(entry + draw_number % 2, is_stored, 0)
            weight = tl.load(entry + 2, is_stored, 0)
            weight_before -= tl.where(weight_before > last_weight_before[:, None], last_weight[:, None], 0)
            weight_before = tl.where(is_newest, last_weight_before[:, None], weight_before)
            weight = tl.where(is_newest, last_weight[:, None], weight)
            tl.store(entry + 1 - draw_number % 2, weight_before, is_stored | is_newest)
            tl.store(entry + 2, weight, is_newest)
            skipped += tl.sum(tl.where(weight_before <= unit[:, None], weight, 0), 1)
            done += LANES
        tl.debug_barrier()
        position, into_edge = edge_at(totals, holes, hole_totals, row_fields, unit + skipped, active)
        tl.store(picks + first_edge + draw_number, position, active)
        last_weight_before = unit - into_edge
        last_weight = tl.load(totals + position + 1, active, 0) - tl.load(totals + position, active, 0)
        remaining -= last_weight
        draw_number += 1
