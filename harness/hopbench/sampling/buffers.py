"""Reused memory for batches. Faulting in fresh pages can cost as much as the sampling that fills them."""

import mmap
import weakref
from contextlib import suppress

import numpy as np

from hopbench.errors import ResourceError
from hopbench.graphs.arrays import Array
from hopbench.processes.limits import format_bytes, require_memory

# malloc reuses smaller blocks by itself.
_SMALL = 128 << 10
# Enough for the arrays of a few batches. More would pin the memory of a dropped `list(loader)`.
_MOST_FREE = 12
_FIX = "use fewer seeds or smaller fanouts, or hold fewer batches"


def require_for_batch(size: int) -> None:
    """Raise unless `size` more bytes fit in memory."""
    require_memory(size, "this batch", _FIX)


def shortage(size: int, error: OSError) -> ResourceError:
    """The error for an allocation that the system turned down."""
    return ResourceError(f"cannot allocate {format_bytes(size)} for a batch ({error.strerror}): {_FIX}")


class BufferPool:
    """Hands out arrays, and takes each one's memory back when the last view of it has died.

    It has no lock, which a fork could copy in its locked state: each step is one dict operation.
    """

    def __init__(self) -> None:
        self._free: dict[int, mmap.mmap] = {}

    def take(self, size: int) -> Array:
        """`size` writable bytes."""
        if size < _SMALL:
            return np.empty(size, np.uint8)
        buffer = self._reuse(size) or _map(size)
        # NumPy makes this array the base of all its views, and a tensor keeps its view alive.
        lease = np.frombuffer(buffer, np.uint8, size)
        weakref.finalize(lease, self._release, buffer).atexit = False
        return lease

    def _reuse(self, size: int) -> mmap.mmap | None:
        for key, buffer in reversed(self._free.copy().items()):
            if size <= len(buffer) <= 2 * size and self._free.pop(key, None) is buffer:
                return buffer
        return None

    def _release(self, buffer: mmap.mmap) -> None:
        self._free[id(buffer)] = buffer
        for oldest in list(self._free.copy())[:-_MOST_FREE]:
            self._free.pop(oldest, None)


def _map(size: int) -> mmap.mmap:
    require_for_batch(size)
    try:
        buffer = mmap.mmap(-1, size + size // 4, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    except OSError as error:
        raise shortage(size, error) from error
    with suppress(OSError):
        buffer.madvise(mmap.MADV_HUGEPAGE)
    return buffer
