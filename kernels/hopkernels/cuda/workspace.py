"""Scratch memory for drawing one batch at a time, on one stream. It grows to fit, and is kept from batch to batch."""

from collections.abc import Callable

import torch

from hopkernels.cuda.lowest import EMPTY
from hopkernels.cuda.tables import STAGED_FIELDS

_MOST_WORDS = 1 << 40


class Workspace:
    """`require(bytes)` is called before each growth, and may refuse it by raising."""

    def __init__(self, device: torch.device, require: Callable[[int], None]) -> None:
        self._device, self._require = device, require
        self._arrays: dict[object, torch.Tensor] = {}
        self.staged = self._allocate(STAGED_FIELDS.value).view(-1, 1)
        self.table_bits = 1  # what the last batch's hashed table needed, which the next one starts with

    def _allocate(self, size: int) -> torch.Tensor:
        if size > _MOST_WORDS:
            raise OverflowError
        self._require(8 * size)
        return torch.empty(size, dtype=torch.int64, device=self._device)

    def at_least(self, name: object, size: int) -> torch.Tensor:
        """`size` int64 or more, which hold nothing that can be relied on."""
        if name not in self._arrays or self._arrays[name].numel() < size:
            self._arrays.pop(name, None)
            self._arrays[name] = self._allocate(size + size // 4 + 1)
        return self._arrays[name]

    def exactly(self, name: object, size: int) -> torch.Tensor:
        return self.at_least(name, size)[:size]

    def empty_table(self, name: object, size: int) -> torch.Tensor:
        return self.exactly(name, size).fill_(EMPTY.value)

    def stage(self, count: int) -> None:
        """Make room for `count` staged edges, and keep those that are there."""
        fields, room = self.staged.shape
        if count > room:
            earlier, self.staged = self.staged, self._allocate(fields * (count + count // 4)).view(fields, -1)
            self.staged[:, :room] = earlier


def bits_for(keys: int) -> int:
    """The `bits` of a hashed table that this many keys leave half empty."""
    return (2 * keys).bit_length() or 1
