"""Numbering byte strings in order of first appearance, block after block. The readers use it for large files' ids.

A slot of the hash table is 0, or a string's number plus 1 beneath the low half of its hash.
"""

from typing import Any

import numpy as np

from hopkernels.cpu.draws import scatter
from hopkernels.cpu.intrinsics import prefetch, select
from hopkernels.cpu.jit import kernel, step
from hopkernels.problem import Array

_AHEAD = 32
_FNV_PRIME = 0x100000001B3
_LOW_HALF = 2**32 - 1


class Interner:
    """String i is `data[bounds[i]:bounds[i + 1]]`, for i below `count`."""

    def __init__(self) -> None:
        self.count, self.data, self.bounds = 0, np.empty(0, np.uint8), np.zeros(1, np.int64)
        self._slots = np.zeros(1, np.int64)

    def add(self, data: Array, bounds: Array) -> Array:
        """The numbers of strings that are laid out as the known ones are."""
        most = self.count + len(bounds) - 1
        if most >= 2**31:
            raise OverflowError
        self.data = _with_room(self.data, self.bounds[self.count] + len(data))
        self.bounds = _with_room(self.bounds, most + 1)
        if 2 * most > len(self._slots):
            known, self.count, self._slots = self.count, 0, np.zeros(4 * most, np.int64)
            self._enter(self.data, self.bounds[: known + 1])
        return self._enter(data, bounds.astype(np.int64, copy=False))

    def _enter(self, data: Array, bounds: Array) -> Array:
        numbers, hashes = np.empty(len(bounds) - 1, np.int32), np.empty(len(bounds) - 1, np.int64)
        (data := data.view()).flags.writeable = False  # so that one compiled kernel serves every source
        self.count = _intern(data, bounds, hashes, self._slots, self.data, self.bounds, self.count, numbers)
        return numbers


def _with_room(array: Array, size: int) -> Array:
    if size <= len(array):
        return array
    larger = np.empty(2 * size, array.dtype)  # pages that are never written cost nothing
    larger[: len(array)] = array
    return larger


@kernel
def _intern(
    data: Array, bounds: Array, hashes: Array, slots: Array, known: Array, ends: Array, count: int, numbers: Array
) -> int:
    """Write each string's number, adding new ones to the `count` in `known` and `ends`. Returns the new count."""
    last = len(hashes) - 1
    for i in range(len(hashes)):
        mixed = np.uint64(0)
        for byte in data[bounds[i] : bounds[i + 1]]:
            mixed = (mixed ^ np.uint64(byte + 256)) * np.uint64(_FNV_PRIME)
        hashes[i] = mixed ^ mixed >> np.uint64(32)
    # A look-up is three cache misses, of which each needs the one before. This pass takes the first.
    for i in range(len(hashes)):
        prefetch(slots, scatter(hashes[min(i + 2 * _AHEAD, last)], len(slots)))
        slot = _probe(slots, hashes[i], scatter(hashes[i], len(slots)))
        numbers[i] = max(0, (slots[slot] & _LOW_HALF) - 1)
    for i in range(len(hashes)):
        prefetch(ends, numbers[min(i + 2 * _AHEAD, last)])
        prefetch(known, ends[numbers[min(i + _AHEAD, last)]])
        string = data[bounds[i] : bounds[i + 1]]
        if count and _is_number(string, known, ends, numbers[i]):
            continue
        slot = _probe(slots, hashes[i], scatter(hashes[i], len(slots)))
        while slots[slot] and not _is_number(string, known, ends, (slots[slot] & _LOW_HALF) - 1):
            slot = _probe(slots, hashes[i], (slot + 1) % len(slots))
        if not slots[slot]:
            for at in range(len(string)):
                known[ends[count] + at] = string[at]
            count += 1
            slots[slot], ends[count] = hashes[i] << 32 | count, ends[count - 1] + len(string)
        numbers[i] = (slots[slot] & _LOW_HALF) - 1
    return count


@step
def _probe(slots: Array, hashed: int, slot: Any) -> Any:
    """From `slot` on, the first that is empty or has this hash."""
    while slots[np.uint64(slot)] and slots[np.uint64(slot)] & ~_LOW_HALF != hashed << 32:
        slot = select(slot + 1 == len(slots), 0, slot + 1)
    return slot


@step
def _is_number(string: Array, known: Array, ends: Array, number: int) -> bool:
    start = ends[np.uint64(number)]
    if ends[np.uint64(number + 1)] - start != len(string):
        return False
    for at in range(len(string)):  # noqa: SIM110  # Numba has no generators in `all`
        if string[at] != known[np.uint64(start + at)]:
            return False
    return True
