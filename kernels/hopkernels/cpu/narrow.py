"""Narrowing a hop's rows to the edges that may be drawn: those of the right time, that are not excluded.

A row that is ordered by time narrows to a run of itself. Excluded edges are holes: ascending positions
in the index. A row's `degree` leaves its holes out, and its entry in `row_holes` says which they are.
"""

import numpy as np

from hopkernels.cpu.intrinsics import prefetch
from hopkernels.cpu.jit import kernel, step
from hopkernels.cpu.search import first_above, skip_holes
from hopkernels.cpu.tables import EARLIEST, LATEST
from hopkernels.problem import Array

_AHEAD = 12
_DAWN = np.iinfo(np.int64).min


@kernel
def find_holes(offsets: Array, in_edges: Array, rows: Array, sources: Array, holes: Array) -> int:
    """Write the position of every edge from `sources[i]` in row `rows[i]`. The pairs ascend.

    Returns how many there are, even if that is more than `holes` takes, or -1 if an offset is bad.
    """
    count = first = stop = 0
    while first < len(rows):
        end = first_above(rows, first, len(rows), rows[first])
        earlier_stop, start, stop = stop, offsets[rows[first]], offsets[rows[first] + 1]
        if not earlier_stop <= start <= stop <= len(in_edges):  # rows that overlap would have a hole twice
            return -1
        for position in range(start, stop):
            source = in_edges[np.uint64(position)]["source"]
            if sources[np.uint64(first_above(sources, first + 1, end, source) - 1)] == source:
                if count < len(holes):
                    holes[count] = position
                count += 1
        first = end
    return count


@step
def keep_timely(times: Array, spans: Array, owner_shift: int, frontier: Array, rows: Array) -> None:
    """Narrow each row to the times that its node's subgraph may see."""
    for row in range(len(frontier)):
        coming = rows[np.uint64(min(row + _AHEAD, len(frontier) - 1))]
        for quarter in range(1, 4):
            prefetch(times, coming["start"] + (coming["degree"] * quarter >> 2))
        planned, span = rows[np.uint64(row)], spans[np.uint64(frontier[np.uint64(row)] >> owner_shift)]
        start = planned["start"]
        end = first_above(times, start, start + planned["degree"], span[LATEST])
        if span[EARLIEST] > _DAWN:
            start = first_above(times, start, end, span[EARLIEST] - 1)
        planned["start"], planned["degree"] = start, end - start


@step
def note_holes(holes: Array, suspects: int, rows: Array, row_holes: Array) -> None:
    """Take each row's holes out of its degree. Only the first `suspects` rows can have any."""
    for row in range(len(rows)):
        planned, own, first, end = rows[row], row_holes[row], 0, 0
        if row < suspects:
            first = first_above(holes, 0, len(holes), planned["start"] - 1)
            end = first_above(holes, first, len(holes), planned["start"] + planned["degree"] - 1)
        own["first"], own["count"] = first, end - first
        planned["degree"] -= end - first


@step
def keep_last(fanout: int, holes: Array, rows: Array, row_holes: Array, first: int, count: int) -> None:
    """Narrow `count` rows, from `first` on, each to its last `fanout` edges."""
    for row in range(first, first + count):
        planned = rows[np.uint64(row)]
        start = planned["start"] + max(0, planned["degree"] - fanout)
        if len(holes):
            own = row_holes[np.uint64(row)]
            skipped = skip_holes(holes, own["first"], own["count"], start) - start
            start, own["first"], own["count"] = start + skipped, own["first"] + skipped, own["count"] - skipped
        planned["start"], planned["degree"] = start, min(planned["degree"], fanout)
