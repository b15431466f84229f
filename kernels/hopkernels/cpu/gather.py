"""Copying the attribute rows of a batch's nodes or edges. Rows are bytes here, so one kernel serves every dtype."""

import math

import numpy as np

from hopkernels.cpu.intrinsics import LINE, copy_bytes, fence, plain, prefetch, stream_joint, stream_line
from hopkernels.cpu.jit import kernel, step
from hopkernels.cpu.tables import Allocator
from hopkernels.cpu.team import Team
from hopkernels.problem import Array, DamagedIndexError

# About this many bytes are requested ahead of a plain copy, and of a streamed one.
_BYTES_AHEAD, _STREAMED_AHEAD = 1 << 15, 1 << 13
# For a plain copy, only this much of a row is. The hardware follows the rest by itself.
_SPAN = 512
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
    return len(target) >= _STREAMED_BYTES and row_bytes >= LINE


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
        _stream_rows(rows, row_bytes, ids, places, out)
        fence()
    elif row_bytes == 4:
        _copy_rows(rows, plain(4), ids, places, out)
    elif row_bytes == 8:
        _copy_rows(rows, plain(8), ids, places, out)
    else:
        _copy_rows(rows, row_bytes, ids, places, out)
    return True


@step
def _announce(rows: Array, row_bytes: int, ids: Array, i: int) -> None:
    """Prefetch a row that comes well after row `i`."""
    ahead, span = 1 + _BYTES_AHEAD // max(row_bytes, _SPAN), min(row_bytes, _SPAN)
    coming = ids[np.uint64(min(i + ahead, len(ids) - 1))] * row_bytes
    for offset in range(0, span, LINE):
        prefetch(rows, coming + offset)
    prefetch(rows, coming + span - 1)


@step
def _copy_rows(rows: Array, row_bytes: int, ids: Array, places: Array | None, out: Array) -> None:
    for i in range(len(ids)):
        _announce(rows, row_bytes, ids, i)
        copy_bytes(out, (i if places is None else places[i]) * row_bytes, rows, ids[i] * row_bytes, row_bytes)


@step
def _stream_rows(rows: Array, row_bytes: int, ids: Array, places: Array | None, out: Array) -> None:
    """For rows of a line or more. A line that two neighbours share is put together first, and written once.

    One line is requested for each that is written, which keeps memory busier than a burst for each row.
    """
    origin, ahead = np.int64(out.ctypes.data), 1 + _STREAMED_AHEAD // row_bytes
    for i in range(len(ids)):
        coming = ids[np.uint64(min(i + ahead, len(ids) - 1))] * row_bytes
        for offset in (0, row_bytes - LINE, row_bytes - 1):
            prefetch(rows, coming + offset)
        start, to = ids[i] * row_bytes, (i if places is None else places[i]) * row_bytes
        head, tail = -(origin + to) & LINE - 1, origin + to + row_bytes & LINE - 1
        if places is not None or i == 0:
            copy_bytes(out, to, rows, start, head)
        for offset in range(head, row_bytes - tail, LINE):
            prefetch(rows, coming + offset)
            stream_line(out, to + offset, rows, start + offset)
        if places is not None or i + 1 == len(ids):
            copy_bytes(out, to + row_bytes - tail, rows, start + row_bytes - tail, tail)
        elif tail:
            stream_joint(out, to + row_bytes - tail, rows, start + row_bytes, tail, ids[i + 1] * row_bytes)
