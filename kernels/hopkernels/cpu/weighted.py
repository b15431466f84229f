"""Choosing a row's edges in proportion to their weights.

Weights are whole numbers here, held as running totals that wrap around: edge p weighs
`totals[p + 1] - totals[p]`, which is at least 1. Draw j is uniform over the weight that is left, and takes
the edge that this unit belongs to. Nothing is rounded and nothing is tried twice, however skewed the row.
"""

from typing import Any

import numpy as np

from hopkernels.cpu.draws import draw, fork, place_of
from hopkernels.cpu.intrinsics import prefetch, select
from hopkernels.cpu.jit import step
from hopkernels.cpu.search import skip_holes
from hopkernels.problem import Array

_AHEAD = 6
# A list of the edges that are gone costs its length at each draw. Past this many steps, and a few for each
# edge of the row, building a tree over the row is cheaper.
_FEW_STEPS = 2048


@step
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
    """As `pick.pick_block`, with the holes skipped. `scratch` is longer than any row."""
    fanout, at = block["fanout"], 0
    for row in range(block["first_row"], block["end_row"]):
        coming = rows[np.uint64(min(row + _AHEAD, block["end_row"] - 1))]
        for quarter in range(5):
            prefetch(totals, coming["start"] + (coming["degree"] * quarter >> 2))
        start, degree, gone = rows[np.uint64(row)]["start"], rows[np.uint64(row)]["degree"], 0
        if len(holes):
            first, gone = row_holes[np.uint64(row)]["first"], row_holes[np.uint64(row)]["count"]
            for i in range(gone):
                scratch[i] = holes[first + i] - start
        whole = fanout < 0 or degree == 0 or (degree <= fanout and not replace)
        picks = positions[at : at + (degree if whole else fanout)]
        own = fork(state, place_of(places, block["frontier_row"] + row - block["first_row"]))
        own_totals = totals[start:]
        if whole:
            for j in range(degree):
                picks[j] = skip_holes(scratch, 0, gone, j)
        elif fanout * (gone + fanout * (not replace)) <= _FEW_STEPS + 4 * degree:
            _pick_by_list(own_totals, degree + gone, scratch, gone, own, replace, picks)
        else:
            _pick_by_tree(own_totals, degree + gone, scratch, gone, own, replace, picks)
        for j in range(len(picks)):
            picks[j] += start
            destinations[np.uint64(at + j)] = block["local_id"] + row - block["first_row"]
        at += len(picks)


@step
def _weight(totals: Array, first: int, end: int) -> Any:
    return np.int64(totals[np.uint64(end)] - totals[np.uint64(first)])


@step
def _pick_by_list(
    totals: Array, length: int, gone: Array, num_gone: int, state: np.uint64, replace: bool, picks: Array
) -> None:
    """`gone` starts with the places that may not be drawn, in ascending order."""
    left = _weight(totals, 0, length)
    for i in range(num_gone):
        left -= _weight(totals, gone[i], gone[i] + 1)
    for j in range(len(picks)):
        unit = draw(state, j, left)
        for i in range(num_gone):
            place = gone[np.uint64(i)]
            unit += select(_weight(totals, 0, place) <= unit, _weight(totals, place, place + 1), 0)
        place, count = 0, length
        while count > 1:
            half = count >> 1
            place = select(_weight(totals, 0, place + half) <= unit, place + half, place)
            count -= half
        picks[j] = place
        if not replace:
            left -= _weight(totals, place, place + 1)
            for i in range(num_gone):
                gone[np.uint64(i)], place = min(gone[np.uint64(i)], place), max(gone[np.uint64(i)], place)
            gone[np.uint64(num_gone)] = place
            num_gone += 1


@step
def _pick_by_tree(
    totals: Array, length: int, tree: Array, num_gone: int, state: np.uint64, replace: bool, picks: Array
) -> None:
    """The same picks, from a Fenwick tree. It is built over the list of gone places, from its far end."""
    left, top = 0, 1
    for place in range(length - 1, -1, -1):
        is_gone = num_gone > 0 and tree[num_gone - 1] == place
        num_gone -= is_gone
        tree[place + 1] = select(is_gone, 0, _weight(totals, place, place + 1))
        left += tree[place + 1]
    for node in range(1, length + 1):
        if node + (node & -node) <= length:
            tree[node + (node & -node)] += tree[node]
    while 2 * top <= length:
        top *= 2
    for j in range(len(picks)):
        unit, place, stride = draw(state, j, left), 0, top
        while stride:
            if place + stride <= length and tree[place + stride] <= unit:
                place += stride
                unit -= tree[place]
            stride >>= 1
        picks[j] = place
        if not replace:
            weight, node = _weight(totals, place, place + 1), place + 1
            left -= weight
            while node <= length:
                tree[node] -= weight
                node += node & -node
