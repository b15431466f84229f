"""Finding the excluded edges. They become holes: ascending positions in the index, which draws step over."""

import triton.language as tl

from hopkernels.cuda.expand import read_edge
from hopkernels.cuda.jit import Kernel, own_lanes
from hopkernels.cuda.search import first_above, run_of


@Kernel
def find_holes(
    in_edges: tl.tensor,
    starts: tl.tensor,
    before: tl.tensor,
    first_pairs: tl.tensor,
    sources: tl.tensor,
    positions: tl.tensor,
    flags: tl.tensor,
    num_rows: tl.int64,
    wide: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """One lane for each edge of the rows that lose some. `flags` gets a zero, and then 1 for each hole.

    Row r starts at `starts[r]`, and loses the edges from the ascending `sources[first_pairs[r]:first_pairs[r + 1]]`.
    """
    edge = own_lanes(BLOCK)
    live, row = edge < tl.load(before + num_rows), run_of(before, num_rows, edge)
    position = tl.load(starts + row) + edge - tl.load(before + row)
    source = read_edge(in_edges, wide, position, live)[0]
    first = tl.load(first_pairs + row)
    above = first_above(sources, first + 1, tl.load(first_pairs + row + 1) - first - 1, source, edge * 0)
    tl.store(positions + edge, position, live)
    tl.store(flags + edge, edge, edge == 0)
    tl.store(flags + edge + 1, (tl.load(sources + above - 1) == source).to(tl.int64), live)


@Kernel
def list_holes(
    totals: tl.tensor,
    positions: tl.tensor,
    ranks: tl.tensor,
    holes: tl.tensor,
    weights: tl.tensor,
    count: tl.int64,
    weighted: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """Close the holes up, by the running count of their flags. `weights` gets a zero, and then each one's."""
    edge = own_lanes(BLOCK)
    rank = tl.load(ranks + edge, edge < count, 0)
    is_hole = tl.load(ranks + edge + 1, edge < count, 0) > rank
    position = tl.load(positions + edge, is_hole, 0)
    tl.store(holes + rank, position, is_hole)
    if weighted != 0:
        weight = tl.load(totals + position + 1, is_hole, 0) - tl.load(totals + position, is_hole, 0)
        tl.store(weights + edge, edge, edge == 0)
        tl.store(weights + rank + 1, weight, is_hole)
