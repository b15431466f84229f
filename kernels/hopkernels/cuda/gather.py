"""Copying the attribute rows of a batch's nodes or edges. Rows are plain words here, so any dtype will do."""

import math
from collections.abc import Sequence

import torch
import triton.language as tl

from hopkernels.cuda.jit import Kernel

_WORDS = (torch.int64, torch.int32, torch.int16, torch.int8)
# Eight words in flight for each thread, which hides the wait for pinned memory.
_BLOCK = 1024


def gather(stored: torch.Tensor, dtype: torch.dtype, shape: Sequence[int], ids: torch.Tensor) -> torch.Tensor:
    """The rows at `ids`, each of this dtype and shape, from bytes on the device or in pinned memory."""
    rows = torch.empty((len(ids), *shape), dtype=dtype, device=ids.device)
    if row_bytes := math.prod(shape) * rows.element_size():
        word = next(each for each in _WORDS if not row_bytes % each.itemsize)
        if (width := row_bytes // word.itemsize) >= 2**31 - _BLOCK:
            raise OverflowError
        out = rows.view(-1).view(word)
        gather_words(len(out), stored.view(word), ids, out, width, len(out), block=_BLOCK)
    return rows


@Kernel
def gather_words(
    rows: tl.tensor, ids: tl.tensor, out: tl.tensor, width: tl.int64, total: tl.int64, BLOCK: tl.constexpr
) -> None:
    """One lane a word, so that neighbouring lanes read neighbouring words, however wide a row is."""
    first = tl.program_id(0).to(tl.int64) * BLOCK
    word = first + tl.arange(0, BLOCK)
    # Dividing 64 bits is slow, so that is done once, and the lanes go on from there in 32.
    column = (first % width).to(tl.int32) + tl.arange(0, BLOCK)
    ahead = column // width.to(tl.int32)
    start = tl.load(ids + first // width + ahead, word < total, 0) * width
    tl.store(out + word, tl.load(rows + start + (column - ahead * width), word < total, 0), word < total)
