"""`hopkernels.stream`, for a block of lanes. States are kept in memory as int64."""

import triton.language as tl

from hopkernels import stream
from hopkernels.cuda.jit import step

FORK_STEP = tl.constexpr(stream.FORK_STEP)
MIX_FIRST, MIX_SECOND = tl.constexpr(stream.MIX_FIRST), tl.constexpr(stream.MIX_SECOND)
DRAW_STEP, DRAW_FLIP = tl.constexpr(stream.DRAW_STEP), tl.constexpr(stream.DRAW_FLIP)


@step
def fork(state: tl.tensor, branch: tl.tensor) -> tl.tensor:
    bits = state.to(tl.uint64) + (branch + 1).to(tl.uint64) * FORK_STEP
    bits = (bits ^ bits >> 30) * MIX_FIRST
    bits = (bits ^ bits >> 27) * MIX_SECOND
    return (bits ^ bits >> 31).to(tl.int64)


@step
def draw(row: tl.tensor, number: tl.tensor, bound: tl.tensor) -> tl.tensor:
    state = row.to(tl.uint64) + (number + 1).to(tl.uint64) * DRAW_STEP
    flipped = state ^ DRAW_FLIP
    return tl.umulhi(tl.umulhi(state, flipped) ^ state * flipped, bound.to(tl.uint64)).to(tl.int64)
