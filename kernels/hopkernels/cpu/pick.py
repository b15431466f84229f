"""Choosing which of a row's edges to take, in time that depends on the fanout and never on the degree."""

from typing import Any

import numpy as np

from hopkernels import stream
from hopkernels.cpu.intrinsics import select, wide_multiply
from hopkernels.cpu.jit import step
from hopkernels.problem import Array

# Rows up to this degree mark what they have taken in a plain array. Longer ones use a hash set.
SHORT_ROW = 4096

_FORK_STEP = np.uint64(stream.FORK_STEP)
_MIX_FIRST, _MIX_SECOND = np.uint64(stream.MIX_FIRST), np.uint64(stream.MIX_SECOND)
_DRAW_STEP, _DRAW_FLIP = np.uint64(stream.DRAW_STEP), np.uint64(stream.DRAW_FLIP)


def marks_size(fanout: int) -> int:
    """The length of the `marks` array that picking up to `fanout` different edges needs."""
    return 1 + SHORT_ROW + 8 * fanout


@step
def fork(state: np.uint64, branch: int) -> np.uint64:
    """`stream.fork`."""
    state += np.uint64(branch + 1) * _FORK_STEP
    state = (state ^ state >> np.uint64(30)) * _MIX_FIRST
    state = (state ^ state >> np.uint64(27)) * _MIX_SECOND
    return state ^ state >> np.uint64(31)


@step
def draw(row: np.uint64, number: int, bound: int) -> Any:
    """`stream.draw`."""
    state = row + np.uint64(number + 1) * _DRAW_STEP
    high, low = wide_multiply(state, state ^ _DRAW_FLIP)
    return np.int64(wide_multiply(high ^ low, np.uint64(bound))[0])


@step
def row_stream(state: np.uint64, places: Array | None, row: int) -> np.uint64:
    """That of a row of the frontier. With `places`, the rows are another rank's, and have these places in its own."""
    if places is None:
        return fork(state, row)
    return fork(state, places[np.uint64(row)])


@step
def pick_block(
    rows: Array,
    block: np.void,
    state: np.uint64,
    places: Array | None,
    replace: bool,
    marks: Array,
    positions: Array,
    destinations: Array,
) -> None:
    """Write the index position and the destination of each edge that a block takes.

    Distinct positions come from Floyd's method: draw j is uniform on 0 to degree - fanout + j, and takes
    the top of that range if its value is already taken. `marks[0]` counts rows, and a position is
    taken when its mark equals that count, so that marks never need clearing.
    """
    fanout, at, stamp = block["fanout"], 0, marks[0]
    taken, hashed = marks[1:], marks[1 + SHORT_ROW :]
    for row in range(block["end_row"] - block["first_row"]):
        planned = rows[np.uint64(block["first_row"] + row)]
        start, degree, local_id = planned["start"], planned["degree"], block["local_id"] + row
        if fanout < 0 or degree == 0 or (degree <= fanout and not replace):
            for offset in range(degree):
                _take(start + offset, local_id, positions, destinations, at + offset)
            at += degree
            continue
        own = row_stream(state, places, block["frontier_row"] + row)
        if replace:
            for j in range(fanout):
                _take(start + draw(own, j, degree), local_id, positions, destinations, at + j)
        elif degree <= SHORT_ROW:
            stamp += 1
            for j in range(fanout):
                top = degree - fanout + j
                drawn = draw(own, j, top + 1)
                offset = select(taken[np.uint64(drawn)] == stamp, top, drawn)
                taken[np.uint64(offset)] = stamp
                _take(start + offset, local_id, positions, destinations, at + j)
        else:
            for j in range(8 * fanout):
                hashed[j] = -1
            for j in range(fanout):
                top = degree - fanout + j
                drawn = draw(own, j, top + 1)
                if not _add(hashed, 8 * fanout, drawn):
                    drawn = top
                    _add(hashed, 8 * fanout, drawn)
                _take(start + drawn, local_id, positions, destinations, at + j)
        at += fanout
    marks[0] = stamp


@step
def _take(position: int, local_id: int, positions: Array, destinations: Array, at: int) -> None:
    positions[np.uint64(at)] = position
    destinations[np.uint64(at)] = local_id


@step
def scatter(value: int, size: int) -> np.int64:
    """Where a hash table of `size` entries first looks for `value`."""
    return np.int64(wide_multiply(np.uint64(value) * _FORK_STEP, np.uint64(size))[0])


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
