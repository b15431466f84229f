"""Drawing integers from ranges that may have holes. Negative links are drawn as such integers."""

import numpy as np

from hopkernels.cpu.jit import kernel
from hopkernels.cpu.search import skip_holes
from hopkernels.cpu.tables import BLOCK, ROW
from hopkernels.cpu.uniform import pick_uniform, scratch_size
from hopkernels.interface import Array


def draw_from_ranges(starts: Array, sizes: Array, count: int, state: int, distinct: bool) -> Array:
    """`count` integers from each range, concatenated. Every range must be large enough to supply them."""
    # Each range is sampled like a row of the index, with a fanout of `count`.
    rows = np.empty(len(sizes), ROW)
    rows["start"] = starts
    rows["degree"] = sizes
    block = np.zeros(1, BLOCK)
    block["fanout"] = count
    block["end_row"] = len(sizes)
    drawn, range_numbers = np.empty((2, count * len(sizes)), np.int64)
    scratch = np.zeros(scratch_size(count if distinct else 0), np.int64)
    _draw_rows(rows, block, np.uint64(state), not distinct, scratch, drawn, range_numbers)
    return np.asarray(drawn)


@kernel
def _draw_rows(
    rows: Array, block: Array, state: np.uint64, replace: bool, scratch: Array, drawn: Array, range_numbers: Array
) -> None:
    nothing_to_prefetch = drawn[:0]
    pick_uniform(nothing_to_prefetch, rows, block[0], state, None, replace, scratch, drawn, range_numbers)


@kernel
def ranks_to_ids(holes: Array, ranks: Array) -> None:
    """Replace each rank r, in place, by the r-th integer that is not in the ascending `holes`."""
    for i in range(len(ranks)):
        ranks[i] = skip_holes(holes, 0, len(holes), ranks[i])
