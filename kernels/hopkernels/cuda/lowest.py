"""A table of the lowest value that each key has been offered. A minimum is the same in any order of offers.

With `bits` of 0 it is dense, and has an entry for every key. Otherwise it has 2**bits (key, value) pairs, at most
half of them used. Where a key lands there does depend on the order, and nothing that is read from it does.
"""

import triton.language as tl

from hopkernels.cuda.draws import FORK_STEP
from hopkernels.cuda.jit import any_of, step

EMPTY = tl.constexpr(2**63 - 1)


@step
def _home(keys: tl.tensor, bits: tl.tensor) -> tl.tensor:
    return (keys.to(tl.uint64) * FORK_STEP >> (64 - bits).to(tl.uint64)).to(tl.int64)


@step
def offer(table: tl.tensor, bits: tl.tensor, keys: tl.tensor, values: tl.tensor, live: tl.tensor) -> None:
    entry = keys
    if bits > 0:
        slot, homeless = _home(keys, bits), live
        while any_of(homeless):
            # This operation takes no mask, so the other lanes compare with a key that no slot has.
            found = tl.atomic_cas(table + 2 * slot, tl.where(homeless, EMPTY, keys * 0 - 1), keys, sem="relaxed")
            homeless &= (found != EMPTY) & (found != keys)
            slot = tl.where(homeless, slot + 1, slot)
            slot -= slot >> bits << bits
        entry = 2 * slot + 1
    tl.atomic_min(table + entry, values, live, sem="relaxed")


@step
def entry_of(table: tl.tensor, bits: tl.tensor, keys: tl.tensor, live: tl.tensor) -> tl.tensor:
    """The address of each key's value, which is `EMPTY` if it has had no offer."""
    entry = keys
    if bits > 0:
        slot, searching = _home(keys, bits), live
        while any_of(searching):
            found = tl.load(table + 2 * slot, searching, 0)
            searching &= (found != EMPTY) & (found != keys)
            slot = tl.where(searching, slot + 1, slot)
            slot -= slot >> bits << bits
        entry = 2 * slot + 1
    return table + entry
