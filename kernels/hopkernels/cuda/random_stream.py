"""`hopkernels.random_stream` in Triton, for one row per lane. States are stored as int64."""

import triton.language as tl

from hopkernels import random_stream
from hopkernels.cuda.jit import device_function

FORK_STEP = tl.constexpr(random_stream.FORK_STEP)
MIX_FIRST, MIX_SECOND = tl.constexpr(random_stream.MIX_FIRST), tl.constexpr(random_stream.MIX_SECOND)
DRAW_STEP, DRAW_FLIP = tl.constexpr(random_stream.DRAW_STEP), tl.constexpr(random_stream.DRAW_FLIP)
NODE_FIRST, NODE_SECOND = tl.constexpr(random_stream.NODE_FIRST), tl.constexpr(random_stream.NODE_SECOND)
NODE_THIRD, MASK_32 = tl.constexpr(random_stream.NODE_THIRD), tl.constexpr(random_stream.MASK_32)


@device_function
def fork(state: tl.tensor, branch: tl.tensor) -> tl.tensor:
    bits = state.to(tl.uint64) + (branch + 1).to(tl.uint64) * FORK_STEP
    bits = (bits ^ (bits >> 30)) * MIX_FIRST
    bits = (bits ^ (bits >> 27)) * MIX_SECOND
    return (bits ^ (bits >> 31)).to(tl.int64)


@device_function
def draw(row: tl.tensor, number: tl.tensor, bound: tl.tensor) -> tl.tensor:
    state = row.to(tl.uint64) + (number + 1).to(tl.uint64) * DRAW_STEP
    flipped = state ^ DRAW_FLIP
    bits = tl.umulhi(state, flipped) ^ (state * flipped)
    return tl.umulhi(bits, bound.to(tl.uint64)).to(tl.int64)


@device_function
def node_value(state: tl.tensor, node: tl.tensor) -> tl.tensor:
    bits = (node + (node >> 32) * NODE_THIRD + state) & MASK_32
    bits = (bits ^ (bits >> 17)) * NODE_FIRST & MASK_32
    bits = ((bits ^ (bits >> 11)) + (state >> 32)) * NODE_SECOND & MASK_32
    return (bits ^ (bits >> 15)) * NODE_THIRD & MASK_32
