"""Binary searches, one per lane. All lanes take as many steps as the longest, and one of length 0 reads nothing."""

import triton.language as tl

from hopkernels.cuda.jit import device_function


@device_function
def first_above(values: tl.tensor, start: tl.tensor, count: tl.tensor, limit: tl.tensor, base: tl.tensor) -> tl.tensor:
    """The first index in the ascending `values[start:start + count]` where `value - base > limit`, or the end."""
    longest = tl.max(count)
    while longest > 0:
        half = count >> 1
        is_before = tl.load(values + start + half, count > 0, 0) - base <= limit
        start = tl.where(is_before, start + count - half, start)
        count = half
        longest >>= 1
    return start


@device_function
def segment_of(starts: tl.tensor, count: tl.tensor, items: tl.tensor) -> tl.tensor:
    """Which of `count` segments each item is in, given their `starts`. Items past the end get the last, or 0."""
    segment = items * 0
    while count > 1:
        half = count >> 1
        segment = tl.where(tl.load(starts + segment + half) <= items, segment + half, segment)
        count -= half
    return segment


@device_function
def skip_holes(holes: tl.tensor, first: tl.tensor, count: tl.tensor, position: tl.tensor) -> tl.tensor:
    """Convert a position that was counted without the ascending `holes[first:first + count]` to a real one."""
    skipped = count * 0
    longest = tl.max(count)
    while longest > 0:
        half = count >> 1
        is_before = tl.load(holes + first + skipped + half, count > 0, 0) - (skipped + half) <= position
        skipped = tl.where(is_before, skipped + count - half, skipped)
        count = half
        longest >>= 1
    return position + skipped
