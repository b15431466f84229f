"""Picking a row's edges uniformly, in time that depends on the fanout and never on the degree.

Distinct positions come from Floyd's algorithm: draw j is uniform on 0 to degree - fanout + j, and takes the top
of that range if its value is already taken.

A block is handled in chunks of rows. Rows that give all their edges are written at once. The others are queued, and
then drawn eight at a time, one in each SIMD lane.
"""

import numpy as np

from hopkernels.cpu.intrinsics import PREFETCH_THRESHOLD, as_int64, prefetch, select
from hopkernels.cpu.jit import inline, subroutine
from hopkernels.cpu.random_stream import LANE_BOUND, draw, draw_lanes, fork, fork_lanes, frontier_place, hash_slot
from hopkernels.cpu.simd import WIDTH, load, scatter, sequence, store, store_first, where_equal
from hopkernels.interface import Array

# The SIMD code compares each draw with all before it. Above this fanout, one row at a time with a hash set is faster.
LANE_FANOUT = 128
# If rows give fewer edges than this on average, a branch for the short ones is predicted well.
_SHORT_ROW_MEAN = 3
# If there are more rows than this per edge, it pays to filter out the empty ones first.
_SPARSE_ROWS_PER_EDGE = 2

_CHUNK_ROWS = 128
_SECTION_SIZE = _CHUNK_ROWS + WIDTH
# Where each section of the scratch array begins. The four after the first are the fields of the queue.
_ROWS = 0  # the chunk's rows that are to be handled
_START = 1 * _SECTION_SIZE
_DEGREE = 2 * _SECTION_SIZE
_PLACE = 3 * _SECTION_SIZE  # the row's number in the block at first, and then its place in the frontier
_COLUMN = 4 * _SECTION_SIZE  # where the row's edges go in the block's output
_DRAWN = 5 * _SECTION_SIZE  # the draws so far of the rows that are being drawn


def scratch_size(fanout: int) -> int:
    """The scratch that picking up to `fanout` distinct edges needs."""
    return _DRAWN + WIDTH * max(fanout, LANE_FANOUT)


@inline
def pick_uniform(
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
    """Write the position and the destination of each edge that a block takes. `in_edges` is only prefetched."""
    fanout = block["fanout"]
    column = as_int64(0)
    block_rows = rows[block["first_row"] : block["end_row"]]
    first_id = block["local_id"]
    # A row up to this degree gives all its edges, with no draws.
    if fanout < 0:
        max_whole_degree = 2**63 - 1
    elif replace:
        max_whole_degree = 0
    else:
        max_whole_degree = fanout

    for first in range(0, len(block_rows), _CHUNK_ROWS):
        count = min(_CHUNK_ROWS, len(block_rows) - first)
        degree_bits = 0
        if _SPARSE_ROWS_PER_EDGE * len(positions) < len(block_rows):
            count = _list_nonempty(block_rows, first, count, scratch)
        else:
            for i in range(0, count, WIDTH):
                store(scratch, _ROWS + i, sequence(first + i, 1))
        column, num_queued = _write_or_queue(
            block_rows, count, first_id, fanout, max_whole_degree, scratch, positions, destinations, column
        )
        for i in range(num_queued):
            row = scratch[_PLACE + i]
            start, degree = block_rows[np.uint64(row)]["start"], block_rows[np.uint64(row)]["degree"]
            scratch[_START + i] = start
            scratch[_DEGREE + i] = degree
            scratch[_PLACE + i] = frontier_place(places, block["frontier_row"] + row)
            degree_bits |= degree
        if fanout <= LANE_FANOUT and degree_bits < LANE_BOUND:
            _draw_in_lanes(in_edges, scratch, num_queued, state, fanout, replace, positions)
        else:
            _draw_row_by_row(scratch, num_queued, state, fanout, replace, positions)


@inline
def _list_nonempty(rows: Array, first: int, count: int, scratch: Array) -> int:
    """List those of `rows[first:first + count]` that have edges, as few do along a rare edge type. Returns how many."""
    num_listed = 0
    for row in range(first, first + count):
        scratch[np.uint64(_ROWS + num_listed)] = row
        num_listed += rows[np.uint64(row)]["degree"] > 0
    return num_listed


@subroutine
def _write_or_queue(
    rows: Array,
    num_listed: int,
    first_id: int,
    fanout: int,
    max_whole_degree: int,
    scratch: Array,
    positions: Array,
    destinations: Array,
    column: int,
) -> tuple[int, int]:
    """Write the first edges of each listed row from `column` on, and queue the rows whose positions must be drawn.

    Returns the next free column, and the queue's length. A branch on a row's degree would often be mispredicted. So
    a row is written in whole vectors, and put in the queue whether or not it stays there.
    """
    num_queued = 0
    max_short_degree = min(max_whole_degree, WIDTH) if len(positions) < _SHORT_ROW_MEAN * len(rows) else -1
    for i in range(num_listed):
        row = scratch[_ROWS + i]
        start, degree = rows[np.uint64(row)]["start"], rows[np.uint64(row)]["degree"]
        if degree <= max_short_degree and column + WIDTH <= len(positions):
            store(positions, column, sequence(start, 1))
            store(destinations, column, sequence(first_id + row, 0))
            column += degree
            continue
        count = select(degree <= max_whole_degree, degree, fanout)
        scratch[np.uint64(_PLACE + num_queued)] = row
        scratch[np.uint64(_COLUMN + num_queued)] = column
        num_queued += degree > max_whole_degree
        if count <= 2 * WIDTH and column + 2 * WIDTH <= len(positions):  # later rows overwrite the excess
            store(positions, column, sequence(start, 1))
            store(destinations, column, sequence(first_id + row, 0))
            if np.uint64(fanout) > WIDTH:  # also true of a negative fanout
                store(positions, column + WIDTH, sequence(start + WIDTH, 1))
                store(destinations, column + WIDTH, sequence(first_id + row, 0))
        else:
            for offset in range(0, count, WIDTH):
                store_first(positions, column + offset, sequence(start + offset, 1), count - offset)
                store_first(destinations, column + offset, sequence(first_id + row, 0), count - offset)
        column += count
    return column, num_queued


@inline
def _draw_in_lanes(
    in_edges: Array, scratch: Array, num_queued: int, state: np.uint64, fanout: int, replace: bool, positions: Array
) -> None:
    """Draw the queued rows, one in each lane.

    Each edge is prefetched as soon as it is drawn. Otherwise memory would be idle during all this arithmetic.
    """
    # Pad the queue with copies of its last row, which the spare lanes draw again.
    for section in range(_START, _DRAWN if num_queued > 0 else 0, _SECTION_SIZE):
        store(scratch, section + num_queued, sequence(scratch[np.uint64(section + num_queued - 1)], 0))
    for first in range(0, num_queued, WIDTH):
        streams = fork_lanes(state, load(scratch, _PLACE + first))
        degrees = load(scratch, _DEGREE + first)
        starts = load(scratch, _START + first)
        columns = load(scratch, _COLUMN + first)
        for j in range(fanout):
            bounds = degrees - (0 if replace else fanout - 1 - j)
            drawn = starts + draw_lanes(streams, j, bounds)
            taken = drawn
            top = starts + bounds - 1
            for i in range(0 if replace else j):
                taken = where_equal(drawn, load(scratch, _DRAWN + WIDTH * i), top, taken)
            store(scratch, _DRAWN + WIDTH * j, taken)
            scatter(positions, columns + j, taken)
            if len(in_edges) > PREFETCH_THRESHOLD:
                for lane in range(WIDTH):
                    prefetch(in_edges, scratch[np.uint64(_DRAWN + WIDTH * j + lane)])


@inline
def _draw_row_by_row(
    scratch: Array, num_queued: int, state: np.uint64, fanout: int, replace: bool, positions: Array
) -> None:
    """Draw the queued rows one at a time, with a hash set of the values that are taken."""
    hash_set = scratch[_DRAWN:]
    set_size = 0 if replace else WIDTH * fanout
    for row in range(num_queued):
        stream = fork(state, scratch[_PLACE + row])
        start, degree, column = scratch[_START + row], scratch[_DEGREE + row], scratch[_COLUMN + row]
        for slot in range(set_size):
            hash_set[slot] = -1
        for j in range(fanout):
            bound = degree - (0 if replace else fanout - 1 - j)
            drawn = draw(stream, j, bound)
            while set_size and not _add_to_set(hash_set, set_size, drawn):
                drawn = bound - 1
            positions[np.uint64(column + j)] = start + drawn


@inline
def _add_to_set(hash_set: Array, size: int, value: int) -> bool:
    """Returns False if `value` was there already."""
    slot = hash_slot(value, size)
    while hash_set[np.uint64(slot)] >= 0:
        if hash_set[np.uint64(slot)] == value:
            return False
        slot = select(slot + 1 == size, 0, slot + 1)
    hash_set[np.uint64(slot)] = value
    return True
