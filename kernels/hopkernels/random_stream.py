"""The random stream: every draw is a pure function of (key, hop, edge type, row, draw number).

    relation = fork(fork(fork(key, DRAWS), hop), edge type)
    row      = fork(relation, row in the frontier)
    bits     = fold(row + (draw number + 1) * DRAW_STEP)
    value    = (bits * bound) >> 64

`fork` is SplitMix64's output function, and `fold` is wyrand's: the two halves of a 128-bit product, XORed. With 64 bits
per draw, no position is favored by more than bound / 2**64. This module is the definition, on Python integers. The
kernels of every device must give the same values.

LABOR gives each node one 32-bit value per hop, which all rows share:

    value = node_value(fork(fork(fork(key, DRAWS), hop), node type), node)

Step s of a random walk is draw s of `fork(fork(key, WALKS), the seed's position)`. A node2vec step after the first
makes any number of draws, from `fork(that state, s)`.
"""

# Increase this with any change that gives different batches for the same seed.
VERSION = 1

MASK = 2**64 - 1
FORK_STEP = 0x9E3779B97F4A7C15
MIX_FIRST = 0xBF58476D1CE4E5B9
MIX_SECOND = 0x94D049BB133111EB
DRAW_STEP = 0xA0761D6478BD642F
DRAW_FLIP = 0xE7037ED1A0B428DB
MASK_32 = 2**32 - 1
# The multipliers of the triple32 integer hash.
NODE_FIRST, NODE_SECOND, NODE_THIRD = 0xED5AD4BB, 0xAC4C1B51, 0x31848BAB

# The first branch from a key or from a loader's seed names its use, so that no two uses share values.
DRAWS, BATCH_KEYS, SHUFFLE, NEGATIVES, WALKS = range(5)


def fork(state: int, *branches: int) -> int:
    """The state of an independent stream, found by following `branches` from `state`."""
    for branch in branches:
        state = (state + (branch + 1) * FORK_STEP) & MASK
        state = ((state ^ (state >> 30)) * MIX_FIRST) & MASK
        state = ((state ^ (state >> 27)) * MIX_SECOND) & MASK
        state ^= state >> 31
    return state


def draw(row: int, number: int, bound: int) -> int:
    """Draw `number` of the stream whose state is `row`: uniform on 0 to `bound` - 1."""
    state = (row + (number + 1) * DRAW_STEP) & MASK
    product = state * (state ^ DRAW_FLIP)
    bits = (product >> 64) ^ (product & MASK)
    return (bits * bound) >> 64


def node_value(state: int, node: int) -> int:
    """Uniform on 0 to 2**32 - 1. LABOR computes it for every edge of the frontier, so it takes 32-bit products."""
    bits = (node + (node >> 32) * NODE_THIRD + state) & MASK_32
    bits = (bits ^ (bits >> 17)) * NODE_FIRST & MASK_32
    bits = ((bits ^ (bits >> 11)) + (state >> 32)) * NODE_SECOND & MASK_32
    return (bits ^ (bits >> 15)) * NODE_THIRD & MASK_32
