"""Copying the feature rows of a batch's nodes. Rows are bytes here, so one kernel serves every dtype."""

from hopkernels.cpu.intrinsics import copy_bytes, prefetch
from hopkernels.cpu.jit import kernel
from hopkernels.cpu.tables import Array

_LINE = 64
# About this many bytes are requested ahead of the copy. The hardware follows a longer row by itself.
_BYTES_AHEAD = 2048


@kernel
def gather_rows(features: Array, row_bytes: int, ids: Array, out: Array) -> None:
    """Copy row `ids[i]` of `features` to row `i` of `out`. The ids must be in range."""
    ahead = 1 + _BYTES_AHEAD // max(row_bytes, _LINE)
    span = min(row_bytes, _BYTES_AHEAD)
    for i in range(len(ids)):
        coming = ids[min(i + ahead, len(ids) - 1)] * row_bytes
        for offset in range(0, span, _LINE):
            prefetch(features, coming + offset)
        prefetch(features, coming + span - 1)
        copy_bytes(out, i * row_bytes, features, ids[i] * row_bytes, row_bytes)
