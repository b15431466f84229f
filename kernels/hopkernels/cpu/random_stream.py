"""`hopkernels.random_stream` in Numba: for one row, and in the `_lanes` functions, for one row per SIMD lane."""

from typing import Any

import numpy as np

from hopkernels import random_stream
from hopkernels.cpu.intrinsics import wide_multiply
from hopkernels.cpu.jit import inline
from hopkernels.cpu.simd import low_halves
from hopkernels.interface import Array

# `draw_lanes` supports only bounds below this.
LANE_BOUND = 1 << 32

_FORK_STEP = np.uint64(random_stream.FORK_STEP)
_MIX_FIRST, _MIX_SECOND = np.uint64(random_stream.MIX_FIRST), np.uint64(random_stream.MIX_SECOND)
_DRAW_STEP, _DRAW_FLIP = np.uint64(random_stream.DRAW_STEP), np.uint64(random_stream.DRAW_FLIP)
_NODE_FIRST, _NODE_SECOND, _NODE_THIRD = random_stream.NODE_FIRST, random_stream.NODE_SECOND, random_stream.NODE_THIRD
_LOW_BITS = LANE_BOUND - 1


@inline
def _mix(state: Any) -> Any:
    state = (state ^ (state >> np.uint64(30))) * _MIX_FIRST
    state = (state ^ (state >> np.uint64(27))) * _MIX_SECOND
    return state ^ (state >> np.uint64(31))


@inline
def fork(state: np.uint64, branch: int) -> Any:
    return _mix(state + np.uint64(branch + 1) * _FORK_STEP)


@inline
def fork_lanes(state: np.uint64, branches: Any) -> Any:
    return _mix((branches + 1) * _FORK_STEP + state)


@inline
def draw(row: np.uint64, number: int, bound: int) -> Any:
    state = row + np.uint64(number + 1) * _DRAW_STEP
    high, low = wide_multiply(state, state ^ _DRAW_FLIP)
    return np.int64(wide_multiply(high ^ low, np.uint64(bound))[0])


@inline
def draw_lanes(rows: Any, number: int, bounds: Any) -> Any:
    """`draw` in each lane. SIMD has a full product only of 32-bit numbers, so this is long multiplication in halves."""
    left = rows + np.uint64(number + 1) * _DRAW_STEP
    right = left ^ _DRAW_FLIP
    lowest = (left & _LOW_BITS) * (right & _LOW_BITS)
    first_cross = (left >> 32) * (right & _LOW_BITS) + (lowest >> 32)
    second_cross = (left & _LOW_BITS) * (right >> 32) + (first_cross & _LOW_BITS)
    high = (left >> 32) * (right >> 32) + (first_cross >> 32) + (second_cross >> 32)
    # The upper and the lower 32 bits of the XOR of the product's two halves.
    upper = ((high >> 32) ^ second_cross) & _LOW_BITS
    lower = (high ^ lowest) & _LOW_BITS
    return (upper * (bounds & _LOW_BITS) + (lower * (bounds & _LOW_BITS) >> 32)) >> 32


@inline
def node_value(state: np.uint64, node: Any) -> Any:
    return _mix_node(state, node + (node >> 32) * _NODE_THIRD)


@inline
def node_value_lanes(state: np.uint64, nodes: Any) -> Any:
    """`node_value` in each lane. The result has lanes of 32 bits."""
    return _mix_node(state, low_halves(nodes + (nodes >> 32) * _NODE_THIRD))


@inline
def _mix_node(state: np.uint64, folded: Any) -> Any:
    bits = (folded + np.int64(state)) & _LOW_BITS
    bits = (bits ^ (bits >> 17)) * _NODE_FIRST & _LOW_BITS
    bits = ((bits ^ (bits >> 11)) + np.int64(state >> np.uint64(32)) & _LOW_BITS) * _NODE_SECOND & _LOW_BITS
    return (bits ^ (bits >> 15)) * _NODE_THIRD & _LOW_BITS


@inline
def frontier_place(places: Array | None, row: int) -> Any:
    """A row's place in the frontier, which selects its random stream.

    `places` is None unless the rows are drawn for another rank. It then has their places in that rank's frontier.
    """
    if places is None:
        return row
    return places[np.uint64(row)]


@inline
def hash_slot(value: int, size: int) -> np.int64:
    """The first slot that a hash table of `size` entries probes for `value`."""
    return np.int64(wide_multiply(np.uint64(value) * _FORK_STEP, np.uint64(size))[0])
