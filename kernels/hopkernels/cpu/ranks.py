"""Drawing plain numbers from ranges that may have holes. Negative links are drawn as such numbers."""

import numpy as np

from hopkernels.cpu.jit import kernel
from hopkernels.cpu.pick import pick_block, scratch_size
from hopkernels.cpu.search import skip_holes
from hopkernels.cpu.tables import BLOCK, ROW
from hopkernels.problem import Array


def draw_from_ranges(starts: Array, sizes: Array, count: int, state: int, distinct: bool) -> Array:
    """`count` numbers from each range, one range after another. Every range must have that many to give."""
    rows, block = np.empty(len(sizes), ROW), np.zeros(1, BLOCK)
    rows["start"], rows["degree"], block["fanout"], block["end_row"] = starts, sizes, count, len(sizes)
    drawn, ranges = np.empty((2, count * len(sizes)), np.int64)
    scratch = np.zeros(scratch_size(count * distinct), np.int64)
    _draw_rows(rows, block, np.uint64(state), not distinct, scratch, drawn, ranges)
    return np.asarray(drawn)


@kernel
def _draw_rows(
    rows: Array, block: Array, state: np.uint64, replace: bool, scratch: Array, drawn: Array, ranges: Array
) -> None:
    pick_block(drawn[:0], rows, block[0], state, None, replace, scratch, drawn, ranges)


@kernel
def restore(holes: Array, ranks: Array) -> None:
    """Replace each rank by the number that has this rank among those not in the ascending `holes`."""
    for i in range(len(ranks)):
        ranks[i] = skip_holes(holes, 0, len(holes), ranks[i])
