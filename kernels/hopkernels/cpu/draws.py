"""`hopkernels.stream`, for one row and for a row in each lane."""

from typing import Any

import numpy as np

from hopkernels import stream
from hopkernels.cpu.intrinsics import wide_multiply
from hopkernels.cpu.jit import step
from hopkernels.problem import Array

# `draw_lanes` takes bounds below this.
LANE_BOUND = 1 << 32

_FORK_STEP = np.uint64(stream.FORK_STEP)
_MIX_FIRST, _MIX_SECOND = np.uint64(stream.MIX_FIRST), np.uint64(stream.MIX_SECOND)
_DRAW_STEP, _DRAW_FLIP = np.uint64(stream.DRAW_STEP), np.uint64(stream.DRAW_FLIP)
_LOW = LANE_BOUND - 1


@step
def _mix(state: Any) -> Any:
    state = (state ^ state >> np.uint64(30)) * _MIX_FIRST
    state = (state ^ state >> np.uint64(27)) * _MIX_SECOND
    return state ^ state >> np.uint64(31)


@step
def fork(state: np.uint64, branch: int) -> Any:
    return _mix(state + np.uint64(branch + 1) * _FORK_STEP)


@step
def fork_lanes(state: np.uint64, branches: Any) -> Any:
    return _mix((branches + 1) * _FORK_STEP + state)


@step
def draw(row: np.uint64, number: int, bound: int) -> Any:
    state = row + np.uint64(number + 1) * _DRAW_STEP
    high, low = wide_multiply(state, state ^ _DRAW_FLIP)
    return np.int64(wide_multiply(high ^ low, np.uint64(bound))[0])


@step
def draw_lanes(rows: Any, number: int, bounds: Any) -> Any:
    """Vectors multiply only 32 bits by 32 in full, so this is long multiplication in halves."""
    left = rows + np.uint64(number + 1) * _DRAW_STEP
    right = left ^ _DRAW_FLIP
    lowest = (left & _LOW) * (right & _LOW)
    first_cross = (left >> 32) * (right & _LOW) + (lowest >> 32)
    second_cross = (left & _LOW) * (right >> 32) + (first_cross & _LOW)
    high = (left >> 32) * (right >> 32) + (first_cross >> 32) + (second_cross >> 32)
    upper, lower = (high >> 32 ^ second_cross) & _LOW, (high ^ lowest) & _LOW  # of the product's two halves, XORed
    return (upper * (bounds & _LOW) + (lower * (bounds & _LOW) >> 32)) >> 32


@step
def place_of(places: Array | None, row: int) -> Any:
    """A row's place in the frontier, which names its stream. With `places`, the rows are another rank's."""
    if places is None:
        return row
    return places[np.uint64(row)]


@step
def scatter(value: int, size: int) -> np.int64:
    """Where a hash table of `size` entries first looks for `value`."""
    return np.int64(wide_multiply(np.uint64(value) * _FORK_STEP, np.uint64(size))[0])
