"""Numbering byte strings in order of first appearance, block after block. The readers use it for ids in large files.

A slot of the hash table is 0 if it is empty. Otherwise its upper 32 bits are the low half of a string's hash, and its
lower 32 bits are the string's number plus 1.
"""

from typing import Any

import numpy as np

from hopkernels.cpu.intrinsics import prefetch, select
from hopkernels.cpu.jit import inline, kernel
from hopkernels.cpu.random_stream import hash_slot
from hopkernels.interface import Array

# How many strings are processed between a prefetch and its use.
_DISTANCE = 32
_FNV_PRIME = 0x100000001B3
_LOW_HALF = 2**32 - 1


class Interner:
    """The strings seen so far. String i is `data[bounds[i]:bounds[i + 1]]`, for i below `count`."""

    def __init__(self) -> None:
        self.count = 0
        self.data = np.empty(0, np.uint8)
        self.bounds = np.zeros(1, np.int64)
        self._slots = np.zeros(1, np.int64)

    def add(self, data: Array, bounds: Array) -> Array:
        """The number of each string `data[bounds[i]:bounds[i + 1]]`. New strings get the next numbers."""
        max_count = self.count + len(bounds) - 1
        if max_count >= 2**31:
            raise OverflowError
        self.data = _with_capacity(self.data, self.bounds[self.count] + len(data))
        self.bounds = _with_capacity(self.bounds, max_count + 1)
        if 2 * max_count > len(self._slots):
            self._rehash(4 * max_count)
        return self._number_strings(data, bounds.astype(np.int64, copy=False))

    def _rehash(self, num_slots: int) -> None:
        self._slots = np.zeros(num_slots, np.int64)
        known_bounds = self.bounds[: self.count + 1]
        self.count = 0
        self._number_strings(self.data, known_bounds)

    def _number_strings(self, data: Array, bounds: Array) -> Array:
        numbers = np.empty(len(bounds) - 1, np.int32)
        hashes = np.empty(len(bounds) - 1, np.int64)
        data = data.view()
        data.flags.writeable = False  # so that one compiled kernel serves writable and read-only sources
        self.count = _intern(data, bounds, hashes, self._slots, self.data, self.bounds, self.count, numbers)
        return numbers


def _with_capacity(array: Array, size: int) -> Array:
    if size <= len(array):
        return array
    larger = np.empty(2 * size, array.dtype)  # pages that are never written cost nothing
    larger[: len(array)] = array
    return larger


@kernel
def _intern(
    data: Array,
    bounds: Array,
    hashes: Array,
    slots: Array,
    known_data: Array,
    known_bounds: Array,
    count: int,
    numbers: Array,
) -> int:
    """Write each string's number, and append new strings to the `count` known ones. Returns the new count."""
    last = len(hashes) - 1
    for i in range(len(hashes)):
        mixed = np.uint64(0)
        for byte in data[bounds[i] : bounds[i + 1]]:
            mixed = (mixed ^ np.uint64(byte + 256)) * np.uint64(_FNV_PRIME)
        hashes[i] = mixed ^ (mixed >> np.uint64(32))
    # A lookup is three dependent cache misses: the slot, the string's bounds, and its bytes. This pass takes the
    # first, and leaves a likely number for each string, by which the next pass prefetches the other two.
    for i in range(len(hashes)):
        prefetch(slots, hash_slot(hashes[min(i + 2 * _DISTANCE, last)], len(slots)))
        slot = _probe(slots, hashes[i], hash_slot(hashes[i], len(slots)))
        numbers[i] = max(0, (slots[slot] & _LOW_HALF) - 1)
    for i in range(len(hashes)):
        prefetch(known_bounds, numbers[min(i + 2 * _DISTANCE, last)])
        prefetch(known_data, known_bounds[numbers[min(i + _DISTANCE, last)]])
        string = data[bounds[i] : bounds[i + 1]]
        if count and _equals_known(string, known_data, known_bounds, numbers[i]):
            continue
        slot = _probe(slots, hashes[i], hash_slot(hashes[i], len(slots)))
        while slots[slot] and not _equals_known(string, known_data, known_bounds, (slots[slot] & _LOW_HALF) - 1):
            slot = _probe(slots, hashes[i], (slot + 1) % len(slots))
        if not slots[slot]:
            for j in range(len(string)):
                known_data[known_bounds[count] + j] = string[j]
            count += 1
            slots[slot], known_bounds[count] = (hashes[i] << 32) | count, known_bounds[count - 1] + len(string)
        numbers[i] = (slots[slot] & _LOW_HALF) - 1
    return count


@inline
def _probe(slots: Array, hash_value: int, slot: Any) -> Any:
    """The first slot, from `slot` on, that is empty or has this hash."""
    while slots[np.uint64(slot)] and slots[np.uint64(slot)] & ~_LOW_HALF != hash_value << 32:
        slot = select(slot + 1 == len(slots), 0, slot + 1)
    return slot


@inline
def _equals_known(string: Array, known_data: Array, known_bounds: Array, number: int) -> bool:
    """Whether `string` is the known string with this number."""
    start = known_bounds[np.uint64(number)]
    if known_bounds[np.uint64(number + 1)] - start != len(string):
        return False
    for j in range(len(string)):  # noqa: SIM110  # Numba has no generators in `all`
        if string[j] != known_data[np.uint64(start + j)]:
            return False
    return True
