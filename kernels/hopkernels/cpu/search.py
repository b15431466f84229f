"""Binary searches that do not branch on the data, since half of such branches would be mispredicted."""

import numpy as np

from hopkernels.cpu.intrinsics import select
from hopkernels.cpu.jit import inline
from hopkernels.interface import Array


@inline
def first_above(values: Array, start: int, end: int, limit: int) -> int:
    """The first index in the ascending `values[start:end]` whose value is above `limit`, or `end`."""
    count = end - start
    while count > 0:
        half = count >> 1
        start = select(values[np.uint64(start + half)] <= limit, start + count - half, start)
        count = half
    return start


@inline
def skip_holes(holes: Array, first: int, count: int, position: int) -> int:
    """Convert a position that was counted without the ascending `holes[first:first + count]` to a real one."""
    skipped = 0
    while count > 0:
        half = count >> 1
        is_before = holes[np.uint64(first + skipped + half)] - (skipped + half) <= position
        skipped = select(is_before, skipped + count - half, skipped)
        count = half
    return position + skipped
