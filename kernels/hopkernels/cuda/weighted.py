"""Choosing a row's edges in proportion to their weights, by the rule in `cpu.weighted` and with the same picks.

A draw is a unit of the weight that is left. It is first counted up past the edges that earlier draws took, then
past the holes, and then found among the running totals.
"""

import triton.language as tl

from hopkernels.cuda.draws import draw
from hopkernels.cuda.jit import Kernel, own_lanes, step
from hopkernels.cuda.search import first_above
from hopkernels.cuda.tables import DEGREE, DRAWS, FIRST_HOLE, NUM_HOLES, ROW_FIELDS, START, STREAM

# A program's rows and its lanes for each: many rows side by side, or above a fanout of `MANY_DRAWS`, a few.
NARROW, WIDE, MANY_DRAWS = (32, 16), (2, 256), 256


@step
def row_weight(totals: tl.tensor, hole_totals: tl.tensor, planned: tl.tensor, live: tl.tensor) -> tl.tensor:
    """Of a planned row, without its holes."""
    start, num_holes = tl.load(planned + START, live, 0), tl.load(planned + NUM_HOLES, live, 0)
    end = start + tl.load(planned + DEGREE, live, 0) + num_holes
    gaps = hole_totals + tl.load(planned + FIRST_HOLE, live, 0)
    missing = tl.load(gaps + num_holes, num_holes > 0, 0) - tl.load(gaps, num_holes > 0, 0)
    return tl.load(totals + end, live, 0) - tl.load(totals + start, live, 0) - missing


@step
def edge_at(
    totals: tl.tensor, holes: tl.tensor, hole_totals: tl.tensor, planned: tl.tensor, unit: tl.tensor, live: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """The position of the edge that has this unit of `row_weight`, and how far into that edge the unit is."""
    start, num_holes = tl.load(planned + START, live, 0), tl.load(planned + NUM_HOLES, live, 0)
    first_hole, base = tl.load(planned + FIRST_HOLE, live, 0), tl.load(totals + start, live, 0)
    hole_base = tl.load(hole_totals + first_hole, num_holes > 0, 0)
    hole, count, longest = first_hole, num_holes, tl.max(num_holes)
    while longest > 0:
        half = count >> 1
        ahead = tl.load(totals + tl.load(holes + hole + half, count > 0, 0), count > 0, 0) - base
        missing = tl.load(hole_totals + hole + half, count > 0, 0) - hole_base
        hole = tl.where(ahead - missing <= unit, hole + count - half, hole)
        count = half
        longest >>= 1
    unit += tl.load(hole_totals + hole, num_holes > 0, 0) - hole_base
    position = first_above(totals, start, tl.load(planned + DEGREE, live, 0) + num_holes, unit, base) - 1
    return position, unit - (tl.load(totals + position, live, 0) - base)


@Kernel
def pick_by_weight(
    totals: tl.tensor,
    holes: tl.tensor,
    hole_totals: tl.tensor,
    rows: tl.tensor,
    before: tl.tensor,
    gone: tl.tensor,
    picks: tl.tensor,
    num_rows: tl.int64,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Write the positions that each row draws without replacement. A draw needs those before it, so they go in turn.

    `gone` has three entries for each edge that is taken: two turns of the weight left ahead of it, and its own.
    Each draw reads one turn and writes the other, so one barrier a draw keeps a program's threads in step.
    """
    row = own_lanes(BLOCK)
    planned = rows + row * ROW_FIELDS
    fanout = tl.load(planned + DRAWS, row < num_rows, 0)
    state, first_edge = tl.load(planned + STREAM, fanout > 0, 0), tl.load(before + row, fanout > 0, 0)
    left = row_weight(totals, hole_totals, planned, fanout > 0)
    last_ahead, last_weight = row * 0, row * 0
    most = tl.max(fanout)
    number = most * 0
    while number < most:
        live = number < fanout
        unit = draw(state, number, left)
        skipped, done = row * 0, number * 0
        while done < number:
            earlier = done + tl.arange(0, LANES)[None, :]
            known, newest = live[:, None] & (earlier < number - 1), live[:, None] & (earlier == number - 1)
            entry = gone + 3 * (first_edge[:, None] + earlier)
            ahead, weight = tl.load(entry + number % 2, known, 0), tl.load(entry + 2, known, 0)
            ahead -= tl.where(ahead > last_ahead[:, None], last_weight[:, None], 0)
            ahead = tl.where(newest, last_ahead[:, None], ahead)
            weight = tl.where(newest, last_weight[:, None], weight)
            tl.store(entry + 1 - number % 2, ahead, known | newest)
            tl.store(entry + 2, weight, newest)
            skipped += tl.sum(tl.where(ahead <= unit[:, None], weight, 0), 1)
            done += LANES
        tl.debug_barrier()
        position, into = edge_at(totals, holes, hole_totals, planned, unit + skipped, live)
        tl.store(picks + first_edge + number, position, live)
        last_ahead = unit - into
        last_weight = tl.load(totals + position + 1, live, 0) - tl.load(totals + position, live, 0)
        left -= last_weight
        number += 1
