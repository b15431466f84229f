"""Copying the attribute rows of a batch's nodes or edges. Rows are bytes here, so one kernel serves every dtype.

A large result is *streamed*: written with non-temporal stores, which bypass the cache.
"""

import math

import numpy as np

from hopkernels.cpu.intrinsics import (
    CACHE_LINE,
    as_int64,
    copy_bytes,
    fence,
    prefetch,
    stream_joined_line,
    stream_line,
)
from hopkernels.cpu.jit import inline, kernel
from hopkernels.cpu.tables import Allocator
from hopkernels.cpu.thread_pool import ThreadPool
from hopkernels.interface import Array, DamagedIndexError

# About this many bytes are prefetched ahead of an ordinary copy, and of a streamed one.
_COPY_PREFETCH_BYTES = 1 << 15
_STREAM_PREFETCH_BYTES = 1 << 13
# An ordinary copy prefetches only this much of a row. The hardware prefetcher fetches the rest.
_ROW_PREFETCH_BYTES = 512
# Waking a helper thread takes some tens of microseconds, so each must have at least this much to do.
_CHUNK_BYTES = 1 << 20
# A result this large would not stay in a core's cache anyway, so it is streamed.
_MIN_STREAMED_BYTES = 1 << 21


def gather(rows: Array, ids: Array, out: Allocator, thread_pool: ThreadPool) -> Array:
    """`rows[ids]`, for contiguous `rows`."""
    row_shape = rows.shape[1:]
    row_bytes = rows.itemsize * math.prod(row_shape)
    source = rows.reshape(-1).view(np.uint8)
    source.setflags(write=False)  # so that one compiled kernel serves writable and read-only sources
    target = out.take(len(ids) * row_bytes)
    streaming = _should_stream(target, row_bytes)

    def copy_rows(ids: Array, target: Array) -> None:
        if not gather_rows(source, row_bytes, len(rows), ids, None, target, streaming):
            raise DamagedIndexError

    if thread_pool.size and len(target) > _CHUNK_BYTES:
        chunk_rows = max(1, _CHUNK_BYTES // row_bytes)
        thread_pool.for_each(
            lambda start: copy_rows(ids[start : start + chunk_rows], target[start * row_bytes :]),
            range(0, len(ids), chunk_rows),
        )
    else:
        copy_rows(ids, target)
    return np.ndarray((len(ids), *row_shape), rows.dtype, target)


def move_rows(rows: Array, ids: Array, out: Array, places: Array) -> None:
    """`out[places] = rows[ids]`, for contiguous `rows` and `out`."""
    row_bytes = out.itemsize * math.prod(out.shape[1:])
    source = rows.reshape(-1).view(np.uint8)
    source.flags.writeable = False
    target = out.reshape(-1).view(np.uint8)
    if not gather_rows(source, row_bytes, len(rows), ids, places, target, _should_stream(target, row_bytes)):
        raise DamagedIndexError


def load_gather_kernel() -> None:
    """Compile the kernel that `gather` calls, or load it from the cache."""
    no_bytes = np.empty(0, np.uint8)
    gather_rows(np.frombuffer(b"", np.uint8), 1, 0, np.empty(0, np.int64), None, no_bytes, False)


def _should_stream(target: Array, row_bytes: int) -> bool:
    return len(target) >= _MIN_STREAMED_BYTES and row_bytes >= CACHE_LINE


@kernel
def gather_rows(
    rows: Array, row_bytes: int, num_rows: int, ids: Array, places: Array | None, out: Array, streaming: bool
) -> bool:
    """Copy row `ids[i]` of `rows` to row `i` of `out`, or to row `places[i]`. False if an id is out of range."""
    for i in range(len(ids)):
        if np.uint64(ids[i]) >= np.uint64(num_rows):
            return False
    if streaming:
        _stream_rows(rows, row_bytes, ids, places, out)
        fence()
    elif row_bytes == 4:  # a copy of a constant size is one instruction, and any other is a call to memcpy
        _copy_rows(rows, as_int64(4), ids, places, out)
    elif row_bytes == 8:
        _copy_rows(rows, as_int64(8), ids, places, out)
    else:
        _copy_rows(rows, row_bytes, ids, places, out)
    return True


@inline
def _prefetch_row(rows: Array, row_bytes: int, ids: Array, i: int) -> None:
    """Prefetch a row that will be copied well after row `i`."""
    rows_ahead = 1 + _COPY_PREFETCH_BYTES // max(row_bytes, _ROW_PREFETCH_BYTES)
    num_bytes = min(row_bytes, _ROW_PREFETCH_BYTES)
    upcoming = ids[np.uint64(min(i + rows_ahead, len(ids) - 1))] * row_bytes
    for offset in range(0, num_bytes, CACHE_LINE):
        prefetch(rows, upcoming + offset)
    prefetch(rows, upcoming + num_bytes - 1)


@inline
def _copy_rows(rows: Array, row_bytes: int, ids: Array, places: Array | None, out: Array) -> None:
    for i in range(len(ids)):
        _prefetch_row(rows, row_bytes, ids, i)
        target = (i if places is None else places[i]) * row_bytes
        copy_bytes(out, target, rows, ids[i] * row_bytes, row_bytes)


@inline
def _stream_rows(rows: Array, row_bytes: int, ids: Array, places: Array | None, out: Array) -> None:
    """For rows of a cache line or more. A line that two consecutive rows share is assembled first, and written once.

    One line is prefetched for each that is written, which keeps memory busier than a burst for each row.
    """
    out_address = np.int64(out.ctypes.data)
    rows_ahead = 1 + _STREAM_PREFETCH_BYTES // row_bytes
    for i in range(len(ids)):
        upcoming = ids[np.uint64(min(i + rows_ahead, len(ids) - 1))] * row_bytes
        for offset in (0, row_bytes - CACHE_LINE, row_bytes - 1):
            prefetch(rows, upcoming + offset)
        source = ids[i] * row_bytes
        target = (i if places is None else places[i]) * row_bytes
        # The row's bytes before its first whole cache line in the output, and after its last.
        head = -(out_address + target) & (CACHE_LINE - 1)
        tail = (out_address + target + row_bytes) & (CACHE_LINE - 1)
        if places is not None or i == 0:
            copy_bytes(out, target, rows, source, head)
        for offset in range(head, row_bytes - tail, CACHE_LINE):
            prefetch(rows, upcoming + offset)
            stream_line(out, target + offset, rows, source + offset)
        if places is not None or i + 1 == len(ids):
            copy_bytes(out, target + row_bytes - tail, rows, source + row_bytes - tail, tail)
        elif tail:
            stream_joined_line(out, target + row_bytes - tail, rows, source + row_bytes, tail, ids[i + 1] * row_bytes)
