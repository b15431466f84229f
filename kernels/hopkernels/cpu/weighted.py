"""Picking a row's edges in proportion to their weights.

Weights are integers here, stored as cumulative totals that may wrap around: the edge at position p weighs
`totals[p + 1] - totals[p]`, which is at least 1. Each draw is a uniform unit of the row's remaining weight, and takes
the edge that this unit belongs to. There is no rounding and no rejection, however skewed the row is.

An edge is *removed* from its row if it is a hole, or was drawn without replacement.
"""

from typing import Any

import numpy as np

from hopkernels.cpu.intrinsics import prefetch, select
from hopkernels.cpu.jit import inline
from hopkernels.cpu.random_stream import draw, fork, frontier_place
from hopkernels.cpu.search import skip_holes
from hopkernels.interface import Array

_PREFETCH_ROWS = 6
# Each draw scans the list of removed edges. Past this many steps in all, plus a few for each edge of the row,
# building a tree over the row is cheaper.
_MAX_LIST_STEPS = 2048


@inline
def pick_weighted(
    totals: Array,
    holes: Array,
    row_holes: Array,
    rows: Array,
    block: np.void,
    state: np.uint64,
    places: Array | None,
    replace: bool,
    scratch: Array,
    positions: Array,
    destinations: Array,
) -> None:
    """Like `uniform.pick_uniform`, but it also skips the holes. `scratch` must be longer than any row."""
    fanout = block["fanout"]
    column = 0
    for row in range(block["first_row"], block["end_row"]):
        upcoming = rows[np.uint64(min(row + _PREFETCH_ROWS, block["end_row"] - 1))]
        for quarter in range(5):
            prefetch(totals, upcoming["start"] + (upcoming["degree"] * quarter >> 2))
        start, degree = rows[np.uint64(row)]["start"], rows[np.uint64(row)]["degree"]
        num_holes = 0
        if len(holes):
            first_hole, num_holes = row_holes[np.uint64(row)]["first"], row_holes[np.uint64(row)]["count"]
            for i in range(num_holes):
                scratch[i] = holes[first_hole + i] - start
        takes_all = fanout < 0 or degree == 0 or (degree <= fanout and not replace)
        picks = positions[column : column + (degree if takes_all else fanout)]
        stream = fork(state, frontier_place(places, block["frontier_row"] + row - block["first_row"]))
        row_totals = totals[start:]
        if takes_all:
            for j in range(degree):
                picks[j] = skip_holes(scratch, 0, num_holes, j)
        elif fanout * (num_holes + (0 if replace else fanout)) <= _MAX_LIST_STEPS + 4 * degree:
            _pick_by_list(row_totals, degree + num_holes, scratch, num_holes, stream, replace, picks)
        else:
            _pick_by_tree(row_totals, degree + num_holes, scratch, num_holes, stream, replace, picks)
        for j in range(len(picks)):
            picks[j] += start
            destinations[np.uint64(column + j)] = block["local_id"] + row - block["first_row"]
        column += len(picks)


@inline
def _weight(totals: Array, first: int, end: int) -> Any:
    """The total weight of the edges `first:end`."""
    return np.int64(totals[np.uint64(end)] - totals[np.uint64(first)])


@inline
def _pick_by_list(
    totals: Array, length: int, removed: Array, num_removed: int, state: np.uint64, replace: bool, picks: Array
) -> None:
    """Fill `picks` with offsets into a row of `length` edges. `removed` begins with the holes' ascending offsets."""
    remaining = _weight(totals, 0, length)
    for i in range(num_removed):
        remaining -= _weight(totals, removed[i], removed[i] + 1)
    for j in range(len(picks)):
        # Move the unit past the removed edges, and then find its edge by binary search.
        unit = draw(state, j, remaining)
        for i in range(num_removed):
            offset = removed[np.uint64(i)]
            unit += select(_weight(totals, 0, offset) <= unit, _weight(totals, offset, offset + 1), 0)
        offset = 0
        count = length
        while count > 1:
            half = count >> 1
            offset = select(_weight(totals, 0, offset + half) <= unit, offset + half, offset)
            count -= half
        picks[j] = offset
        if not replace:
            remaining -= _weight(totals, offset, offset + 1)
            for i in range(num_removed):  # a sorted insertion, with no branch
                other = removed[np.uint64(i)]
                removed[np.uint64(i)] = min(other, offset)
                offset = max(other, offset)
            removed[np.uint64(num_removed)] = offset
            num_removed += 1


@inline
def _pick_by_tree(
    totals: Array, length: int, tree: Array, num_removed: int, state: np.uint64, replace: bool, picks: Array
) -> None:
    """The same picks as `_pick_by_list`, from a Fenwick tree.

    `tree` begins with the holes' ascending offsets. It is built in place from its far end, so that each of them is
    read before it is overwritten.
    """
    remaining = 0
    top_stride = 1
    for offset in range(length - 1, -1, -1):
        is_removed = num_removed > 0 and tree[num_removed - 1] == offset
        num_removed -= is_removed
        tree[offset + 1] = select(is_removed, 0, _weight(totals, offset, offset + 1))
        remaining += tree[offset + 1]
    for node in range(1, length + 1):
        parent = node + (node & -node)
        if parent <= length:
            tree[parent] += tree[node]
    while 2 * top_stride <= length:
        top_stride *= 2

    for j in range(len(picks)):
        unit = draw(state, j, remaining)
        offset = 0
        stride = top_stride
        while stride:
            if offset + stride <= length and tree[offset + stride] <= unit:
                offset += stride
                unit -= tree[offset]
            stride >>= 1
        picks[j] = offset
        if not replace:
            weight = _weight(totals, offset, offset + 1)
            node = offset + 1
            remaining -= weight
            while node <= length:
                tree[node] -= weight
                node += node & -node
