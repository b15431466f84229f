"""Picking edges by LABOR-0 (Balin and Çatalyürek, 2023), in which all rows share one random value per source node.

With an expected fanout, a row keeps the edges whose value is below fanout / degree of the range. With an exact one,
it keeps the fanout's worth of edges of lowest rank. Either way the whole row must be read, eight edges at a time.
"""

import numpy as np

from hopkernels.cpu.intrinsics import CACHE_LINE, count_ones, lowest_one, prefetch, select
from hopkernels.cpu.jit import inline, kernel
from hopkernels.cpu.random_stream import fork, node_value, node_value_lanes
from hopkernels.cpu.search import first_above
from hopkernels.cpu.simd import WIDTH, bits_at_most, load, load_sources, sequence, store
from hopkernels.interface import OFFSET_BITS, Array

_MAX_VALUE = 2**32 - 1
_MAX_RANK = 2**63 - 1
_OFFSET_MASK = 2**OFFSET_BITS - 1
# This many edges are tested before the kept ones are listed, which makes for fewer branches.
_STRETCH = 7 * WIDTH
# The start of the row this far ahead is prefetched. Within a row, the prefetches run as many edges ahead.
_PREFETCH_ROWS, _PREFETCH_EDGES = 6, 128


@kernel
def pick_labor(
    in_edges: Array,
    state: np.uint64,
    is_exact: bool,
    holes: Array,
    row_holes: Array,
    relations: Array,
    rows: Array,
    blocks: Array,
    ranks: Array,
    picked: Array,
    start: int,
    end: int,
) -> tuple[int, int]:
    """Copy the edges that the blocks' rows keep to `picked[start:end]`, and point the rows at them.

    `ranks` is scratch. The other arguments are as in `expand_hop`. Returns the sizes that the part of `picked` and
    `ranks` need. If either is too small, the rows are left in no useful state.
    """
    count = longest = 0
    for block in blocks:
        fanout = block["fanout"]
        type_state = fork(state, relations[block["relation"]]["source"])
        for number in range(block["first_row"], block["end_row"]):
            _prefetch_row(in_edges, rows[np.uint64(min(number + _PREFETCH_ROWS, block["end_row"] - 1))])
            row = rows[np.uint64(number)]
            first, degree = row["start"], row["degree"]
            first_hole = num_holes = 0
            if len(holes):
                first_hole, num_holes = row_holes[np.uint64(number)]["first"], row_holes[np.uint64(number)]["count"]
            longest = max(longest, degree + num_holes + WIDTH)
            if longest > len(ranks):
                continue
            takes_all = fanout < 0 or degree <= fanout
            entries = in_edges[first : first + degree + num_holes]
            row["start"] = start + count
            if takes_all and not num_holes:
                for i in range(degree if start + count + degree <= end else 0):
                    picked[np.uint64(start + count + i)] = entries[np.uint64(i)]
                count += degree
                continue

            # An exact fanout starts from a limit that nearly always leaves a few edges too many.
            wanted = 2 * fanout + 4 if fanout < 16 else fanout + fanout // 2 + 12
            wanted = select(takes_all, degree, min(degree, select(is_exact, wanted, fanout)))
            while True:
                limit = _MAX_VALUE if wanted >= degree else ((wanted << 32) - 1) // degree
                num_kept = _list_offsets(entries, type_state, limit, ranks)
                if num_holes:
                    num_kept = _drop_holes(holes[first_hole : first_hole + num_holes], first, ranks, num_kept)
                if takes_all or not is_exact or num_kept >= fanout:
                    break
                wanted *= 2
            if is_exact and not takes_all:
                for i in range(num_kept):
                    source = np.int64(entries[np.uint64(ranks[np.uint64(i)])]["source"])
                    ranks[np.uint64(i)] |= node_value(type_state, source) << OFFSET_BITS
                num_kept = _keep_lowest(ranks, num_kept, fanout, limit << OFFSET_BITS | _OFFSET_MASK)

            for i in range(num_kept if start + count + num_kept <= end else 0):
                picked[np.uint64(start + count + i)] = entries[np.uint64(ranks[np.uint64(i)] & _OFFSET_MASK)]
            row["degree"] = num_kept
            count += num_kept
    return count, longest


@inline
def _prefetch_row(in_edges: Array, row: np.void) -> None:
    for offset in range(0, min(row["degree"], _PREFETCH_EDGES) + WIDTH - 1, CACHE_LINE // 8):
        prefetch(in_edges, row["start"] + offset)


@inline
def _list_offsets(entries: Array, state: np.uint64, limit: int, ranks: Array) -> int:
    """List, in the row's order, the offsets of the edges whose value is at most `limit`. Returns how many there are."""
    count = 0
    for first in range(0, len(entries), _STRETCH):
        size = min(_STRETCH, len(entries) - first)
        kept_bits = 0
        for i in range(0, size, WIDTH):
            prefetch(entries, min(first + i + _PREFETCH_EDGES, len(entries)))
            kept_bits |= bits_at_most(node_value_lanes(state, load_sources(entries, first + i, size - i)), limit) << i
        kept_bits &= (1 << size) - 1
        while kept_bits:
            ranks[np.uint64(count)] = first + lowest_one(kept_bits)
            count += 1
            kept_bits &= kept_bits - 1
    return count


@inline
def _drop_holes(holes: Array, row_start: int, ranks: Array, count: int) -> int:
    num_kept = 0
    for i in range(count):
        position = row_start + ranks[i]
        ranks[num_kept] = ranks[i]
        num_kept += holes[first_above(holes, 1, len(holes), position) - 1] != position
    return num_kept


@inline
def _keep_lowest(ranks: Array, count: int, num_wanted: int, highest: int) -> int:
    """Keep the lowest of the first `count` ranks, in their order. Bisection finds a cutoff that enough are below."""
    store(ranks, count, sequence(_MAX_RANK, 0))
    lowest, cutoff, num_below = 0, highest, count
    while num_below != num_wanted:
        cutoff = lowest + ((highest - lowest) >> 1)
        num_below = 0
        for i in range(0, count, WIDTH):
            num_below += count_ones(bits_at_most(load(ranks, i), cutoff))
        lowest = select(num_below < num_wanted, cutoff + 1, lowest)
        highest = select(num_below < num_wanted, highest, cutoff)
    num_kept = 0
    for i in range(count):
        ranks[np.uint64(num_kept)] = rank = ranks[np.uint64(i)]
        num_kept += rank <= cutoff
    return num_kept
