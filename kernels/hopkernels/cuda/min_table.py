"""A table that keeps the minimum of the values inserted for each key, which is the same in any order of insertion.

If `bits` is 0, the table is dense, with an entry for every key. Otherwise it is a hash table of 2**bits (key, value)
pairs, at most half full. A key's slot there does depend on the order, but no value that is read from the table does.
"""

import triton.language as tl

from hopkernels.cuda.jit import any_of, device_function
from hopkernels.cuda.random_stream import FORK_STEP

EMPTY = tl.constexpr(2**63 - 1)


@device_function
def _first_slot(keys: tl.tensor, bits: tl.tensor) -> tl.tensor:
    return (keys.to(tl.uint64) * FORK_STEP >> (64 - bits).to(tl.uint64)).to(tl.int64)


@device_function
def insert_min(table: tl.tensor, bits: tl.tensor, keys: tl.tensor, values: tl.tensor, active: tl.tensor) -> None:
    entry = keys
    if bits > 0:
        slot = _first_slot(keys, bits)
        searching = active
        while any_of(searching):
            # `atomic_cas` takes no mask, so the finished lanes compare with -1, a key that no slot has.
            slot_key = tl.atomic_cas(table + 2 * slot, tl.where(searching, EMPTY, keys * 0 - 1), keys, sem="relaxed")
            searching &= (slot_key != EMPTY) & (slot_key != keys)
            slot = tl.where(searching, slot + 1, slot)
            slot -= slot >> bits << bits  # wrap around
        entry = 2 * slot + 1
    tl.atomic_min(table + entry, values, active, sem="relaxed")


@device_function
def value_address(table: tl.tensor, bits: tl.tensor, keys: tl.tensor, active: tl.tensor) -> tl.tensor:
    """The address of each key's value, which is `EMPTY` if none was inserted."""
    entry = keys
    if bits > 0:
        slot = _first_slot(keys, bits)
        searching = active
        while any_of(searching):
            slot_key = tl.load(table + 2 * slot, searching, 0)
            searching &= (slot_key != EMPTY) & (slot_key != keys)
            slot = tl.where(searching, slot + 1, slot)
            slot -= slot >> bits << bits  # wrap around
        entry = 2 * slot + 1
    return table + entry
