"""The random stream: every draw is a pure function of (key, hop, edge type, row, draw number).

    relation = fork(fork(fork(key, DRAWS), hop), edge type)
    row      = fork(relation, row in the frontier)
    bits     = fold(row + (draw number + 1) * DRAW_STEP)
    value    = (bits * bound) >> 64

`fork` is SplitMix64's output function, and `fold` is wyrand's: the two halves of a 128-bit product,
XORed. With 64 bits a draw, no position is favoured by more than bound / 2**64. This module is the
definition, on plain integers. Each device's kernels must give the same values.
"""

# Raise this with any change that gives other batches for the same seed.
VERSION = 1

MASK = 2**64 - 1
FORK_STEP = 0x9E3779B97F4A7C15
MIX_FIRST = 0xBF58476D1CE4E5B9
MIX_SECOND = 0x94D049BB133111EB
DRAW_STEP = 0xA0761D6478BD642F
DRAW_FLIP = 0xE7037ED1A0B428DB

# Branches of a key or of a loader's seed, so that no two uses share values.
DRAWS, BATCH_KEYS, SHUFFLE, NEGATIVES = range(4)


def fork(state: int, *branches: int) -> int:
    """The state of an independent stream, found by following `branches` from `state`."""
    for branch in branches:
        state = (state + (branch + 1) * FORK_STEP) & MASK
        state = ((state ^ state >> 30) * MIX_FIRST) & MASK
        state = ((state ^ state >> 27) * MIX_SECOND) & MASK
        state ^= state >> 31
    return state


def draw(row: int, number: int, bound: int) -> int:
    """Draw `number` of a row's stream: uniform on 0 to `bound` - 1."""
    state = (row + (number + 1) * DRAW_STEP) & MASK
    product = state * (state ^ DRAW_FLIP)
    return (((product >> 64) ^ (product & MASK)) * bound) >> 64
