"""Choosing which of a row's edges to take, in time that depends on the fanout and never on the degree.

Distinct positions come from Floyd's method: draw j is uniform on 0 to degree - fanout + j, and takes the top
of that range if its value is already taken.
"""

import numpy as np

from hopkernels.cpu.draws import LANE_BOUND, draw, draw_lanes, fork, fork_lanes, place_of, scatter
from hopkernels.cpu.intrinsics import NEAR, prefetch, select
from hopkernels.cpu.jit import step
from hopkernels.cpu.lanes import WIDTH, counting, load, store, where_equal
from hopkernels.problem import Array

# Lanes compare each draw with all before it. Above this fanout, one row at a time with a hash set is faster.
LANE_FANOUT = 128
# Short rows are written as if they had this many edges, or the fanout, which spares a mispredicted loop a row.
_PADDED = 16
_BRIEF_MEAN = 3

# The scratch array has a queue of the rows that wait to be drawn, field by field, and then the draws.
_QUEUE = 64
_START, _DEGREE, _PLACE, _AT, _DRAWN = range(0, 5 * _QUEUE, _QUEUE)


def scratch_size(fanout: int) -> int:
    """What picking up to `fanout` different edges needs."""
    return _DRAWN + WIDTH * max(fanout, LANE_FANOUT)


@step
def pick_block(
    in_edges: Array | None,
    rows: Array,
    block: np.void,
    state: np.uint64,
    places: Array | None,
    replace: bool,
    scratch: Array,
    positions: Array,
    destinations: Array,
) -> None:
    """Write the index position and the destination of each edge that a block takes, and prefetch its entry."""
    fanout, at, queued = block["fanout"], 0, 0
    own, first_id, first_place = rows[block["first_row"] : block["end_row"]], block["local_id"], block["frontier_row"]
    longest_whole = 2**63 - 1 if fanout < 0 else 0 if replace else fanout
    longest_queued = max(longest_whole, LANE_BOUND - 1 if fanout <= LANE_FANOUT else 0)
    padded = _PADDED if fanout < 0 else min(fanout, _PADDED)
    # A prefetch that must walk the page table holds up what follows it. A tight loop does many such walks at once.
    for row in range(len(own) * _is_far(in_edges)):
        _announce(in_edges, own[row]["start"])
        _announce(in_edges, own[row]["start"] + own[row]["degree"] - 1)
    # Where nearly all rows are very short, a branch for them is well predicted.
    size = block["end_edge"] - block["first_edge"]
    longest_brief = min(longest_whole, WIDTH) if size < _BRIEF_MEAN * len(own) else -1
    row = 0
    while row < len(own):
        start, degree = own[np.uint64(row)]["start"], own[np.uint64(row)]["degree"]
        while degree <= longest_brief and at + WIDTH <= size and row + 1 < len(own):
            store(positions, at, counting(start, 1))
            store(destinations, at, counting(first_id + row, 0))
            at, row = at + degree, row + 1
            start, degree = own[np.uint64(row)]["start"], own[np.uint64(row)]["degree"]
        place = place_of(places, first_place + row)
        count = select(degree <= longest_whole, degree, fanout)
        # Every row is written whole, with no branch. Those that are drawn are then written over.
        _take_run(start, count, max(count, padded), first_id + row, positions, destinations, at)
        if degree > longest_queued:
            picks = positions[at : at + count]
            _draw_one(in_edges, start, degree, fork(state, place), replace, scratch[_DRAWN:], picks)
        else:
            scratch[np.uint64(_START + queued)], scratch[np.uint64(_DEGREE + queued)] = start, degree
            scratch[np.uint64(_PLACE + queued)], scratch[np.uint64(_AT + queued)] = place, at
            queued += degree > longest_whole
        at, row = at + count, row + 1
        if queued == _QUEUE or row == len(own):
            _draw_queued(in_edges, scratch, queued, state, fanout, replace, positions)
            queued = 0


@step
def _is_far(in_edges: Array | None) -> bool:
    if in_edges is None:
        return False
    return len(in_edges) > NEAR


@step
def _announce(in_edges: Array | None, position: int) -> None:
    if in_edges is not None:
        prefetch(in_edges, position)


@step
def _take_run(
    start: int, count: int, padded: int, local_id: int, positions: Array, destinations: Array, at: int
) -> None:
    """`count` positions from `start` on. It may write over what comes after them."""
    if at + padded + WIDTH <= len(positions):
        offset = 0
        while offset < padded:
            store(positions, at + offset, counting(start + offset, 1))
            store(destinations, at + offset, counting(local_id, 0))
            offset += WIDTH
    else:
        for offset in range(count):
            positions[np.uint64(at + offset)], destinations[np.uint64(at + offset)] = start + offset, local_id


@step
def _draw_queued(
    in_edges: Array | None, scratch: Array, queued: int, state: np.uint64, fanout: int, replace: bool, positions: Array
) -> None:
    """A row in each lane. Lanes past the queue's end draw for no one."""
    for first in range(0, queued, WIDTH):
        streams, degrees = fork_lanes(state, load(scratch, _PLACE + first)), load(scratch, _DEGREE + first)
        starts = load(scratch, _START + first)
        for j in range(fanout):
            bounds = degrees - (0 if replace else fanout - 1 - j)
            drawn = starts + draw_lanes(streams, j, bounds)
            taken, top = drawn, starts + bounds - 1
            for i in range(0 if replace else j):
                taken = where_equal(drawn, load(scratch, _DRAWN + WIDTH * i), top, taken)
            store(scratch, _DRAWN + WIDTH * j, taken)
        for lane in range(min(WIDTH, queued - first)):
            at = scratch[np.uint64(_AT + first + lane)]
            for j in range(fanout):
                positions[np.uint64(at + j)] = position = scratch[np.uint64(_DRAWN + WIDTH * j + lane)]
                _announce(in_edges, position)


@step
def _draw_one(
    in_edges: Array | None, start: int, degree: int, state: np.uint64, replace: bool, hashed: Array, picks: Array
) -> None:
    size = 0 if replace else WIDTH * len(picks)
    for slot in range(size):
        hashed[slot] = -1
    for j in range(len(picks)):
        bound = degree - (0 if replace else len(picks) - 1 - j)
        drawn = draw(state, j, bound)
        while size and not _add(hashed, size, drawn):
            drawn = bound - 1
        picks[j] = start + drawn
        _announce(in_edges, start + drawn)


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
