"""Binary searches. They take no branch on the data, since half of such branches would be mispredicted."""

import numpy as np

from hopkernels.cpu.intrinsics import select
from hopkernels.cpu.jit import step
from hopkernels.problem import Array


@step
def first_above(values: Array, start: int, end: int, limit: int) -> int:
    """The first place in the ascending `values[start:end]` whose value is above `limit`, or `end`."""
    count = end - start
    while count > 0:
        half = count >> 1
        start = select(values[np.uint64(start + half)] <= limit, start + count - half, start)
        count = half
    return start


@step
def skip_holes(holes: Array, first: int, count: int, position: int) -> int:
    """Where `position` really is, if it was counted without the ascending `holes[first:first + count]`."""
    skipped = 0
    while count > 0:
        half = count >> 1
        passed = holes[np.uint64(first + skipped + half)] - (skipped + half) <= position
        skipped = select(passed, skipped + count - half, skipped)
        count = half
    return position + skipped
