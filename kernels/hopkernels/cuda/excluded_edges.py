"""Finding the excluded edges. They become holes: ascending positions in the index, which draws step over."""

import triton.language as tl

from hopkernels.cuda.expand import read_edge
from hopkernels.cuda.jit import program_lanes
from hopkernels.cuda.launch import Kernel
from hopkernels.cuda.search import first_above, segment_of


@Kernel
def find_holes(
    in_edges: tl.tensor,
    row_starts: tl.tensor,
    edge_starts: tl.tensor,
    first_pairs: tl.tensor,
    sources: tl.tensor,
    positions: tl.tensor,
    flags: tl.tensor,
    num_rows: tl.int64,
    wide: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """Flag the holes among the candidates: the edges of the rows that have exclusions. One lane per candidate.

    Row r starts at `row_starts[r]` in the index and at `edge_starts[r]` among the candidates. It loses the edges from
    the ascending `sources[first_pairs[r]:first_pairs[r + 1]]`. `positions` gets each candidate's position, and `flags`
    gets a zero, and then for each candidate whether it is a hole.
    """
    edge = program_lanes(BLOCK)
    active = edge < tl.load(edge_starts + num_rows)
    row = segment_of(edge_starts, num_rows, edge)
    position = tl.load(row_starts + row) + edge - tl.load(edge_starts + row)
    source = read_edge(in_edges, wide, position, active)[0]
    first_pair = tl.load(first_pairs + row)
    end_pair = first_above(sources, first_pair + 1, tl.load(first_pairs + row + 1) - first_pair - 1, source, edge * 0)
    tl.store(positions + edge, position, active)
    tl.store(flags + edge, edge, edge == 0)
    tl.store(flags + edge + 1, (tl.load(sources + end_pair - 1) == source).to(tl.int64), active)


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
    """Compact the flagged `positions` into `holes`. `ranks` is the cumulative sum of the flags.

    If `weighted`, `weights` gets a zero, and then each hole's weight.
    """
    edge = program_lanes(BLOCK)
    rank = tl.load(ranks + edge, edge < count, 0)
    is_hole = tl.load(ranks + edge + 1, edge < count, 0) > rank
    position = tl.load(positions + edge, is_hole, 0)
    tl.store(holes + rank, position, is_hole)
    if weighted != 0:
        weight = tl.load(totals + position + 1, is_hole, 0) - tl.load(totals + position, is_hole, 0)
        tl.store(weights + edge, edge, edge == 0)
        tl.store(weights + rank + 1, weight, is_hole)
