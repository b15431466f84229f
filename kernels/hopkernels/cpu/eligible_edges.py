"""Narrowing a hop's rows to the edges that may be drawn: those in the seed's time span that are not excluded.

Rows are sorted by time, so a time span is a contiguous part of a row. Excluded edges are holes: ascending positions in
the index. A row's `degree` does not count its holes, and its entry in `row_holes` says which they are.
"""

import numpy as np

from hopkernels.cpu.intrinsics import prefetch
from hopkernels.cpu.jit import inline, kernel
from hopkernels.cpu.search import first_above, skip_holes
from hopkernels.cpu.tables import EARLIEST, LATEST
from hopkernels.interface import Array

_PREFETCH_ROWS = 12
_MIN_TIME = np.iinfo(np.int64).min


@kernel
def find_holes(offsets: Array, in_edges: Array, rows: Array, sources: Array, holes: Array) -> int:
    """Write to `holes` the position of every edge from `sources[i]` in row `rows[i]`. The pairs must be sorted.

    Returns how many there are, even if `holes` is too short for them all, or -1 if an offset is invalid.
    """
    count = first_pair = row_end = 0
    while first_pair < len(rows):
        end_pair = first_above(rows, first_pair, len(rows), rows[first_pair])
        previous_row_end = row_end
        row_start, row_end = offsets[rows[first_pair]], offsets[rows[first_pair] + 1]
        if not previous_row_end <= row_start <= row_end <= len(in_edges):  # overlapping rows would repeat a hole
            return -1
        for position in range(row_start, row_end):
            source = in_edges[np.uint64(position)]["source"]
            nearest_pair = first_above(sources, first_pair + 1, end_pair, source) - 1
            if sources[np.uint64(nearest_pair)] == source:
                if count < len(holes):
                    holes[count] = position
                count += 1
        first_pair = end_pair
    return count


@inline
def narrow_to_time_spans(times: Array, spans: Array, owner_shift: int, frontier: Array, rows: Array) -> None:
    """Narrow each row to the times that its node's subgraph may see."""
    for i in range(len(frontier)):
        upcoming = rows[np.uint64(min(i + _PREFETCH_ROWS, len(frontier) - 1))]
        for quarter in range(1, 4):  # the first two levels of its binary search
            prefetch(times, upcoming["start"] + (upcoming["degree"] * quarter >> 2))
        row = rows[np.uint64(i)]
        span = spans[np.uint64(frontier[np.uint64(i)] >> owner_shift)]
        start = row["start"]
        end = first_above(times, start, start + row["degree"], span[LATEST])
        if span[EARLIEST] > _MIN_TIME:
            start = first_above(times, start, end, span[EARLIEST] - 1)
        row["start"] = start
        row["degree"] = end - start


@inline
def subtract_holes(holes: Array, num_candidates: int, rows: Array, row_holes: Array) -> None:
    """Fill `row_holes`, and subtract each row's holes from its degree. Only the first `num_candidates` can have any."""
    for i in range(len(rows)):
        row, hole_range = rows[i], row_holes[i]
        first = end = 0
        if i < num_candidates:
            first = first_above(holes, 0, len(holes), row["start"] - 1)
            end = first_above(holes, first, len(holes), row["start"] + row["degree"] - 1)
        hole_range["first"] = first
        hole_range["count"] = end - first
        row["degree"] -= end - first


@inline
def narrow_to_most_recent(fanout: int, holes: Array, rows: Array, row_holes: Array, first: int, count: int) -> None:
    """Narrow each of `rows[first:first + count]` to its last `fanout` edges."""
    for i in range(first, first + count):
        row = rows[np.uint64(i)]
        start = row["start"] + max(0, row["degree"] - fanout)
        if len(holes):
            hole_range = row_holes[np.uint64(i)]
            skipped = skip_holes(holes, hole_range["first"], hole_range["count"], start) - start
            start += skipped
            hole_range["first"] += skipped
            hole_range["count"] -= skipped
        row["start"], row["degree"] = start, min(row["degree"], fanout)
