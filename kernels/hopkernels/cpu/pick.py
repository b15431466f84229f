"""Choosing which of a row's edges to take, in time that depends on the fanout and never on the degree.

Distinct positions come from Floyd's method: draw j is uniform on 0 to degree - fanout + j, and takes the top
of that range if its value is already taken.
"""

import numpy as np

from hopkernels.cpu.draws import LANE_BOUND, draw, draw_lanes, fork, fork_lanes, place_of, scatter
from hopkernels.cpu.intrinsics import NEAR, plain, prefetch, select
from hopkernels.cpu.jit import routine, step
from hopkernels.cpu.lanes import WIDTH, counting, load, store, store_each, store_first, where_equal
from hopkernels.problem import Array

# Lanes compare each draw with all before it. Above this fanout, one row at a time with a hash set is faster.
LANE_FANOUT = 128
# Where rows give fewer edges than this on average, a branch for the short ones is well predicted.
_BRIEF_MEAN = 3
# Where there are more rows than this to an edge, it pays to leave the empty ones out first.
_SPARSE_ROWS = 2

# The scratch array has a queue of the rows that wait to be drawn, field by field, and then the draws.
# Before that, it lists the rows that are to be taken.
_QUEUE = 128
_LISTED, _START, _DEGREE, _PLACE, _AT, _DRAWN = range(0, 6 * (_QUEUE + WIDTH), _QUEUE + WIDTH)


def scratch_size(fanout: int) -> int:
    """What picking up to `fanout` different edges needs."""
    return _DRAWN + WIDTH * max(fanout, LANE_FANOUT)


@step
def pick_block(
    in_edges: Array,
    rows: Array,
    block: np.void,
    state: np.uint64,
    places: Array | None,
    replace: bool,
    scratch: Array,
    positions: Array,
    destinations: Array,
) -> None:
    """Write the index position and the destination of each edge that a block takes. `in_edges` is not read."""
    fanout, at = block["fanout"], plain(0)
    own, first_id = rows[block["first_row"] : block["end_row"]], block["local_id"]
    longest_whole = 2**63 - 1 if fanout < 0 else 0 if replace else fanout
    for first in range(0, len(own), _QUEUE):
        count, degree_bits = min(_QUEUE, len(own) - first), 0
        if _SPARSE_ROWS * len(positions) < len(own):
            count = _list_filled(own, first, count, scratch)
        else:
            for i in range(0, count, WIDTH):
                store(scratch, _LISTED + i, counting(first + i, 1))
        at, queued = _take_runs(own, count, first_id, fanout, longest_whole, scratch, positions, destinations, at)
        for i in range(queued):
            row = scratch[_PLACE + i]
            start, degree = own[np.uint64(row)]["start"], own[np.uint64(row)]["degree"]
            scratch[_START + i], scratch[_DEGREE + i] = start, degree
            scratch[_PLACE + i] = place_of(places, block["frontier_row"] + row)
            degree_bits |= degree
        if fanout <= LANE_FANOUT and degree_bits < LANE_BOUND:
            _draw_in_lanes(in_edges, scratch, queued, state, fanout, replace, positions)
        else:
            _draw_in_turn(scratch, queued, state, fanout, replace, positions)


@step
def _list_filled(own: Array, first: int, count: int, scratch: Array) -> int:
    """List those of `count` rows that have edges. Along a rare edge type, few do."""
    filled = 0
    for row in range(first, first + count):
        scratch[np.uint64(_LISTED + filled)] = row
        filled += own[np.uint64(row)]["degree"] > 0
    return filled


@routine
def _take_runs(
    own: Array,
    num_rows: int,
    first_id: int,
    fanout: int,
    longest_whole: int,
    scratch: Array,
    positions: Array,
    destinations: Array,
    at: int,
) -> tuple[int, int]:
    """Write the first edges of each listed row from `at` on, and queue the rows that must be drawn instead.

    Returns where the edges end, and the queue's length. A row is written in whole vectors, and entered in the queue
    whether or not it stays there, since a branch on its degree would often be mispredicted.
    """
    queued, longest_brief = 0, min(longest_whole, WIDTH) if len(positions) < _BRIEF_MEAN * len(own) else -1
    for i in range(num_rows):
        row = scratch[_LISTED + i]
        start, degree = own[np.uint64(row)]["start"], own[np.uint64(row)]["degree"]
        if degree <= longest_brief and at + WIDTH <= len(positions):
            store(positions, at, counting(start, 1))
            store(destinations, at, counting(first_id + row, 0))
            at += degree
            continue
        count = select(degree <= longest_whole, degree, fanout)
        scratch[np.uint64(_PLACE + queued)], scratch[np.uint64(_AT + queued)] = row, at
        queued += degree > longest_whole
        if count <= 2 * WIDTH and at + 2 * WIDTH <= len(positions):  # later rows write over the excess
            store(positions, at, counting(start, 1))
            store(destinations, at, counting(first_id + row, 0))
            if np.uint64(fanout) > WIDTH:
                store(positions, at + WIDTH, counting(start + WIDTH, 1))
                store(destinations, at + WIDTH, counting(first_id + row, 0))
        else:
            for offset in range(0, count, WIDTH):
                store_first(positions, at + offset, counting(start + offset, 1), count - offset)
                store_first(destinations, at + offset, counting(first_id + row, 0), count - offset)
        at += count
    return at, queued


@step
def _draw_in_lanes(
    in_edges: Array, scratch: Array, queued: int, state: np.uint64, fanout: int, replace: bool, positions: Array
) -> None:
    """A row in each lane. Lanes past the queue's end draw its last row again.

    Each entry is requested as soon as it is drawn, or the memory would stand idle for all this arithmetic.
    """
    for field in range(_START, _DRAWN * (queued > 0), _QUEUE + WIDTH):
        store(scratch, field + queued, counting(scratch[np.uint64(field + queued - 1)], 0))
    for first in range(0, queued, WIDTH):
        streams, degrees = fork_lanes(state, load(scratch, _PLACE + first)), load(scratch, _DEGREE + first)
        starts, ats = load(scratch, _START + first), load(scratch, _AT + first)
        for j in range(fanout):
            bounds = degrees - (0 if replace else fanout - 1 - j)
            drawn = starts + draw_lanes(streams, j, bounds)
            taken, top = drawn, starts + bounds - 1
            for i in range(0 if replace else j):
                taken = where_equal(drawn, load(scratch, _DRAWN + WIDTH * i), top, taken)
            store(scratch, _DRAWN + WIDTH * j, taken)
            store_each(positions, ats + j, taken)
            if len(in_edges) > NEAR:
                for lane in range(WIDTH):
                    prefetch(in_edges, scratch[np.uint64(_DRAWN + WIDTH * j + lane)])


@step
def _draw_in_turn(scratch: Array, queued: int, state: np.uint64, fanout: int, replace: bool, positions: Array) -> None:
    hashed, size = scratch[_DRAWN:], 0 if replace else WIDTH * fanout
    for row in range(queued):
        own = fork(state, scratch[_PLACE + row])
        start, degree, at = scratch[_START + row], scratch[_DEGREE + row], scratch[_AT + row]
        for slot in range(size):
            hashed[slot] = -1
        for j in range(fanout):
            bound = degree - (0 if replace else fanout - 1 - j)
            drawn = draw(own, j, bound)
            while size and not _add(hashed, size, drawn):
                drawn = bound - 1
            positions[np.uint64(at + j)] = start + drawn


@step
def _add(hashed: Array, size: int, value: int) -> bool:
    """Add `value` to a hash set. False if it was there already."""
    slot = scatter(value, size)
    while hashed[np.uint64(slot)] >= 0:
        if hashed[np.uint64(slot)] == value:
            return False
        slot = select(slot + 1 == size, 0, slot + 1)
    hashed[np.uint64(slot)] = value
    return True
