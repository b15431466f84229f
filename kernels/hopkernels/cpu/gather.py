"""Copying the attribute rows of a batch's nodes or edges. Rows are bytes here, so one kernel serves every dtype."""

import math

import numpy as np

from hopkernels.cpu.intrinsics import copy_bytes, fence, prefetch, stream_16_bytes
from hopkernels.cpu.jit import kernel, step
from hopkernels.cpu.tables import Allocator
from hopkernels.cpu.team import Team
from hopkernels.problem import Array, DamagedIndexError

_LINE = 64
# About this many bytes are requested ahead of the copy. The hardware follows a longer row by itself.
_BYTES_AHEAD = 4096
# Waking a helper takes some tens of microseconds, so each must have at least this much to do.
_PIECE_BYTES = 1 << 20
# A result this large would not stay in a core's cache in any case, so it is written past it.
_STREAMED_BYTES = 1 << 21


def gather(rows: Array, ids: Array, out: Allocator, team: Team) -> Array:
    """`rows[ids]`, for contiguous rows."""
    row_bytes = rows.itemsize * math.prod(rows.shape[1:])
    source, target = rows.reshape(-1).view(np.uint8), out.take(len(ids) * row_bytes)
    source.flags.writeable = False  # so that one compiled kernel serves every source
    piece = max(1, _PIECE_BYTES // max(1, row_bytes) if team.size else len(ids))
    streams = _streams(target, row_bytes)

    def copy_piece(start: int) -> None:
        own, to = ids[start : start + piece], target[start * row_bytes :]
        if not gather_rows(source, row_bytes, len(rows), own, None, to, streams):
            raise DamagedIndexError

    team.share(copy_piece, range(0, max(1, len(ids)), piece))  # an empty batch still loads the kernel
    return target.view(rows.dtype).reshape(len(ids), *rows.shape[1:])


def move_rows(rows: Array, ids: Array, out: Array, places: Array) -> None:
    """`out[places] = rows[ids]`, for contiguous rows."""
    row_bytes = out.itemsize * math.prod(out.shape[1:])
    source, target = rows.reshape(-1).view(np.uint8), out.reshape(-1).view(np.uint8)
    source.flags.writeable = False
    if not gather_rows(source, row_bytes, len(rows), ids, places, target, _streams(target, row_bytes)):
        raise DamagedIndexError


def _streams(target: Array, row_bytes: int) -> bool:
    return len(target) >= _STREAMED_BYTES and not row_bytes % 16 and not target.ctypes.data % 16


@kernel
def gather_rows(
    rows: Array, row_bytes: int, num_rows: int, ids: Array, places: Array | None, out: Array, streams: bool
) -> bool:
    """Copy row `ids[i]` of `rows` to row `i` of `out`, or to row `places[i]`. False if an id is out of range."""
    for i in range(len(ids)):
        if np.uint64(ids[i]) >= np.uint64(num_rows):
            return False
    # A copy of a constant size is one move, and of any other a call.
    if streams:
        _copy_rows(rows, row_bytes, ids, places, out, True)
        fence()
    elif row_bytes == 4:
        _copy_rows(rows, 4, ids, places, out, False)
    elif row_bytes == 8:
        _copy_rows(rows, 8, ids, places, out, False)
    else:
        _copy_rows(rows, row_bytes, ids, places, out, False)
    return True


@step
def _copy_rows(rows: Array, row_bytes: int, ids: Array, places: Array | None, out: Array, streams: bool) -> None:
    ahead = 1 + _BYTES_AHEAD // max(row_bytes, 2 * _LINE)
    span = min(row_bytes, _BYTES_AHEAD // 2)
    for i in range(len(ids)):
        coming, start = ids[min(i + ahead, len(ids) - 1)] * row_bytes, ids[i] * row_bytes
        for offset in range(0, span, _LINE):
            prefetch(rows, coming + offset)
        prefetch(rows, coming + span - 1)
        to = (i if places is None else places[i]) * row_bytes
        if streams:
            for offset in range(0, row_bytes, 16):
                stream_16_bytes(out, to + offset, rows, start + offset)
        else:
            copy_bytes(out, to, rows, start, row_bytes)
