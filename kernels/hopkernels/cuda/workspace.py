"""Memory for drawing one batch at a time, on one stream. It grows to fit, and is kept from batch to batch.

It is allocated outside inference mode, whatever mode the caller is in: an inference tensor cannot be updated later
by a caller who has left that mode.
"""

from collections.abc import Callable

import torch

from hopkernels.cuda.device import Device
from hopkernels.cuda.tables import STAGED_FIELDS

_MAX_WORDS = 1 << 40


class Workspace:
    """`require(num_bytes)` is called before each growth, and may refuse it by raising."""

    def __init__(self, device: Device, require: Callable[[int], None]) -> None:
        self.num_allocations = 0  # while this stays the same, so does the address of every array
        self.table_bits = 1  # what the last batch's hash table needed, which the next one starts with
        self._device, self._require = device, require
        self._arrays: dict[object, torch.Tensor] = {}
        self._pinned = self._allocate(1, pinned=True)
        self.staged = self._allocate(STAGED_FIELDS.value).view(-1, 1)

    @torch.inference_mode(False)
    def _allocate(self, size: int, pinned: bool = False) -> torch.Tensor:
        if size > _MAX_WORDS:
            raise OverflowError
        self._require(8 * size)
        self.num_allocations += 1
        if pinned:
            return self._device.pinned(8 * size).view(torch.int64)
        return torch.empty(size, dtype=torch.int64, device=self._device.where)

    def at_least(self, name: object, size: int) -> torch.Tensor:
        """`size` int64 or more on the device, with arbitrary contents."""
        if name not in self._arrays or self._arrays[name].numel() < size:
            self._arrays.pop(name, None)
            self._arrays[name] = self._allocate(size + size // 4 + 1)
        return self._arrays[name]

    def exactly(self, name: object, size: int) -> torch.Tensor:
        return self.at_least(name, size)[:size]

    def pinned(self, size: int) -> torch.Tensor:
        """`size` int64 of pinned host memory. Every call gives the same memory, unless it must grow."""
        if self._pinned.numel() < size:
            self._pinned = self._allocate(size + size // 4, pinned=True)
        return self._pinned[:size]

    def stage(self, count: int) -> None:
        """Make room for `count` staged edges, and keep those that are there."""
        fields, capacity = self.staged.shape
        if count > capacity:
            earlier = self.staged
            self.staged = self._allocate(fields * (count + count // 4)).view(fields, -1)
            self.staged[:, :capacity] = earlier


def bits_for(keys: int) -> int:
    """The `bits` of a hash table that this many keys leave half empty."""
    return (2 * keys).bit_length() or 1
