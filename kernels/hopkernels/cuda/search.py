"""Binary searches, one a lane. All lanes take the steps that the longest needs, and one of length 0 reads nothing."""

import triton.language as tl

from hopkernels.cuda.jit import step


@step
def first_above(values: tl.tensor, start: tl.tensor, count: tl.tensor, limit: tl.tensor, base: tl.tensor) -> tl.tensor:
    """The first of `count` places from `start` whose value, less `base`, is above `limit`; or the place after them."""
    longest = tl.max(count)
    while longest > 0:
        half = count >> 1
        passed = tl.load(values + start + half, count > 0, 0) - base <= limit
        start = tl.where(passed, start + count - half, start)
        count = half
        longest >>= 1
    return start


@step
def run_of(starts: tl.tensor, count: tl.tensor, items: tl.tensor) -> tl.tensor:
    """Which of `count` runs each item is in, given where they start. Items past the end get the last, or 0."""
    run = items * 0
    while count > 1:
        half = count >> 1
        run = tl.where(tl.load(starts + run + half) <= items, run + half, run)
        count -= half
    return run


@step
def skip_holes(holes: tl.tensor, first: tl.tensor, count: tl.tensor, position: tl.tensor) -> tl.tensor:
    """Where `position` really is, if it was counted without the ascending `holes[first:first + count]`."""
    skipped, longest = count * 0, tl.max(count)
    while longest > 0:
        half = count >> 1
        passed = tl.load(holes + first + skipped + half, count > 0, 0) - (skipped + half) <= position
        skipped = tl.where(passed, skipped + count - half, skipped)
        count = half
        longest >>= 1
    return position + skipped
