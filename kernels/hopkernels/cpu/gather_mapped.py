"""Copying attribute rows out of a memory-mapped file, which may be larger than memory.

Page faults would read the missing pages one after another. So once a row is found to be on disk, the pages of all
remaining rows are requested together, in file order.

The system does the copying. If the file has shrunk or the disk fails, that gives an error instead of SIGBUS.
"""

import ctypes
import math
import mmap
import os
import resource
from functools import cache

import numpy as np

from hopkernels.cpu.gather import gather
from hopkernels.cpu.intrinsics import CACHE_LINE, copy_ranges, prefetch
from hopkernels.cpu.jit import kernel
from hopkernels.cpu.tables import Allocator
from hopkernels.cpu.thread_pool import ThreadPool
from hopkernels.interface import Array, DamagedIndexError

# Rows are copied in steps that double from this many, so that few wait for the disk before the rest are requested.
_FIRST_STEP_ROWS = 8
_MAX_STEP_ROWS = 1 << 12
# One system call copies about this many bytes, which are prefetched first, in at most this many rows.
_CALL_BYTES = 1 << 16
_MAX_CALL_ROWS = 1024
# Reading a gap of up to this many pages costs less than one more request.
_MAX_GAP_PAGES = 3
# Linux cuts a request down to the device's read-ahead size, which is rarely below this.
_MAX_REQUEST_PAGES = (128 << 10) // mmap.PAGESIZE
# On a fast disk, submitting the requests takes longer than serving them, so threads share that work.
_REQUESTS_PER_CHUNK = 256

_libc = ctypes.CDLL(None)
_libc.madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


class UnreadableRowError(Exception):
    """A row could not be read from its file."""


def gather_mapped(rows: Array, ids: Array, out: Allocator, thread_pool: ThreadPool) -> Array:
    """`rows[ids]`, for contiguous `rows` in a file."""
    row_bytes = rows.itemsize * math.prod(rows.shape[1:])
    if not (row_bytes and _system_can_copy()):
        return gather(rows, ids, out, thread_pool)
    ids = np.ascontiguousarray(ids, np.int64)
    if len(ids) and ids.view(np.uint64).max() >= len(rows):
        raise DamagedIndexError
    source = rows.reshape(-1).view(np.uint8)
    source.setflags(write=False)
    target = out.take(len(ids) * row_bytes)
    pid = os.getpid()

    def copy_rows(start: int, count: int) -> None:
        ranges = np.empty(2 + 2 * _MAX_CALL_ROWS, np.int64)
        if not _copy_rows(pid, source, row_bytes, ids[start : start + count], target[start * row_bytes :], ranges):
            raise UnreadableRowError

    start, step = 0, _FIRST_STEP_ROWS
    faults_before = _major_faults()
    while True:
        copy_rows(start, step)
        start, step = start + step, min(2 * step, _MAX_STEP_ROWS)
        if start >= len(ids):
            break
        if _major_faults() > faults_before:
            _request_pages(source.ctypes.data + ids[start:] * row_bytes, row_bytes, thread_pool)
            break
    thread_pool.for_each(lambda first: copy_rows(first, _MAX_STEP_ROWS), range(start, len(ids), _MAX_STEP_ROWS))
    return np.ndarray((len(ids), *rows.shape[1:]), rows.dtype, target)


@cache
def _system_can_copy() -> bool:
    """Some sandboxes forbid the system call."""
    source, ranges = np.frombuffer(b"?", np.uint8), np.empty(4, np.int64)
    return _copy_rows(os.getpid(), source, 1, np.zeros(1, np.int64), np.empty(1, np.uint8), ranges)


def _major_faults() -> int:
    """How often this thread has waited for the disk to bring a page."""
    return resource.getrusage(resource.RUSAGE_THREAD).ru_majflt


def _request_pages(addresses: Array, row_bytes: int, thread_pool: ThreadPool) -> None:
    """Start reading the pages of the rows at these addresses, without waiting for them."""
    addresses = np.sort(addresses)
    first_pages, end_pages = addresses // mmap.PAGESIZE, (addresses + row_bytes - 1) // mmap.PAGESIZE + 1
    follows_gap = first_pages[1:] - end_pages[:-1] > _MAX_GAP_PAGES
    run_starts, run_ends = first_pages[np.append(True, follows_gap)], end_pages[np.append(follows_gap, True)]
    requests = [
        (page * mmap.PAGESIZE, min(end - page, _MAX_REQUEST_PAGES) * mmap.PAGESIZE)
        for start, end in zip(run_starts.tolist(), run_ends.tolist(), strict=True)
        for page in range(start, end, _MAX_REQUEST_PAGES)
    ]

    def submit(first: int) -> None:
        for address, length in requests[first : first + _REQUESTS_PER_CHUNK]:
            _libc.madvise(address, length, mmap.MADV_WILLNEED)

    thread_pool.for_each(submit, range(0, len(requests), _REQUESTS_PER_CHUNK))


@kernel
def _copy_rows(pid: int, rows: Array, row_bytes: int, ids: Array, out: Array, ranges: Array) -> bool:
    """Copy row `ids[i]` of `rows` to row `i` of `out`. Returns False if one cannot be read."""
    rows_per_call = min(1 + _CALL_BYTES // row_bytes, _MAX_CALL_ROWS)
    for first in range(0, len(ids), rows_per_call):
        count = min(rows_per_call, len(ids) - first)
        ranges[0], ranges[1] = np.int64(out.ctypes.data) + first * row_bytes, count * row_bytes
        for i in range(count):
            start = ids[first + i] * row_bytes
            ranges[2 + 2 * i], ranges[3 + 2 * i] = np.int64(rows.ctypes.data) + start, row_bytes
            for offset in range(0, min(row_bytes, _CALL_BYTES) + CACHE_LINE - 1, CACHE_LINE):
                prefetch(rows, start + offset)
        if copy_ranges(pid, ranges, count) != count * row_bytes:
            return False
    return True
