"""Copying the attribute rows of a batch's nodes or edges. Rows are plain words here, so any dtype will do."""

import math
from collections.abc import Sequence

import torch
import triton.language as tl

from hopkernels.cuda.launch import Kernel

_WORDS = (torch.int64, torch.int32, torch.int16, torch.int8)
# Eight words in flight for each thread, which hides the wait for pinned memory.
_BLOCK = 1024


class Attribute:
    """One row for each node, or each edge, of the type numbered `kind`, as bytes on the device or in pinned memory.

    In a bidirectional batch, mirrored edges take their rows from the attribute named `twin`, if there is one.
    """

    def __init__(
        self,
        stored: torch.Tensor,
        dtype: torch.dtype,
        shape: Sequence[int],
        of_edges: bool,
        kind: int,
        twin: str | None,
    ) -> None:
        self.of_edges, self.kind, self.twin = of_edges, kind, twin
        self._dtype, self._shape = dtype, shape
        row_bytes = math.prod(shape) * dtype.itemsize
        word = next(word for word in _WORDS if row_bytes % word.itemsize == 0)
        self._width = row_bytes // word.itemsize
        self._words = stored.view(word) if row_bytes else stored

    def gather_ahead(self, ids: torch.Tensor, starts: torch.Tensor, num_kinds: int, capacity: int) -> torch.Tensor:
        """Queue a gather of up to `capacity` rows, whose number only the device knows yet.

        `ids` has all types end to end. `starts` says where each type begins, and then how many ids there are in all.
        Nothing is gathered if that is more than `ids` holds.
        """
        return self._gather(ids, starts, self.kind, num_kinds, capacity)

    def gather(self, ids: torch.Tensor) -> torch.Tensor:
        """The rows at `ids`."""
        starts = torch.arange(2, device=ids.device) * ids.numel()
        return self._gather(ids, starts, kind=0, num_kinds=1, capacity=ids.numel())

    def gather_with_twin(self, twin: "Attribute", ids: torch.Tensor, is_of_twin: torch.Tensor) -> torch.Tensor:
        """Rows of two attributes of one dtype and shape. They are merged as bytes: torch cannot index every dtype."""
        rows = self._empty(ids.numel(), ids.device)
        for source, chosen in ((self, ~is_of_twin), (twin, is_of_twin)):
            if (gathered := source.gather(ids[chosen])).numel():
                self._as_bytes(rows)[chosen] = self._as_bytes(gathered)
        return rows

    def _as_bytes(self, rows: torch.Tensor) -> torch.Tensor:
        return rows.view(-1, math.prod(self._shape)).view(torch.uint8)

    def _empty(self, num_rows: int, device: torch.device) -> torch.Tensor:
        return torch.empty(num_rows, *self._shape, dtype=self._dtype, device=device)

    def _gather(
        self, ids: torch.Tensor, starts: torch.Tensor, kind: int, num_kinds: int, capacity: int
    ) -> torch.Tensor:
        if self._width >= 2**31 - _BLOCK:
            raise OverflowError
        rows = self._empty(capacity, ids.device)
        if capacity and self._width:
            gather_words.bind(
                capacity * self._width,
                stored=self._words,
                ids=ids,
                starts=starts,
                out=rows.view(-1).view(self._words.dtype),
                kind=kind,
                num_kinds=num_kinds,
                num_ids=ids.numel(),
                capacity=capacity,
                width=self._width,
                BLOCK=_BLOCK,
            )()
        return rows


@Kernel
def gather_words(
    stored: tl.tensor,
    ids: tl.tensor,
    starts: tl.tensor,
    out: tl.tensor,
    kind: tl.int64,
    num_kinds: tl.int64,
    num_ids: tl.int64,
    capacity: tl.int64,
    width: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """One lane per word, so that adjacent lanes read adjacent words, however wide a row is."""
    first_id = tl.load(starts + kind)
    num_rows = tl.minimum(tl.load(starts + kind + 1) - first_id, capacity)
    num_words = tl.where(tl.load(starts + num_kinds) <= num_ids, num_rows * width, 0)
    first_word = tl.program_id(0).to(tl.int64) * BLOCK
    word = first_word + tl.arange(0, BLOCK)
    active = word < num_words
    # Dividing 64 bits is slow, so that is done once, and the lanes go on from there in 32.
    column = (first_word % width).to(tl.int32) + tl.arange(0, BLOCK)
    rows_ahead = column // width.to(tl.int32)
    start = tl.load(ids + first_id + first_word // width + rows_ahead, active, 0) * width
    tl.store(out + word, tl.load(stored + start + (column - rows_ahead * width), active, 0), active)
