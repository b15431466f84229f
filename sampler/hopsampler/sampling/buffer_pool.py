"""Reuses the memory of batches, because faulting in fresh pages can cost as much as the sampling that fills them."""

import mmap
import weakref
from collections import deque
from contextlib import suppress
from functools import partial

import numpy as np

from hopkernels.cpu.tables import Allocator
from hopsampler.errors import ResourceError
from hopsampler.graph.arrays import Array
from hopsampler.system.limits import format_bytes, require_memory

# malloc already reuses smaller blocks.
_MIN_POOLED_BYTES = 128 << 10
# Enough for the arrays of a few batches. A larger pool would keep the memory of a dropped `list(loader)`.
_MAX_FREE_BUFFERS = 12
_ADVICE = "use fewer seeds or smaller fanouts, or hold fewer batches"


def require_for_batch(size: int) -> None:
    """Raise unless `size` more bytes fit in memory."""
    require_memory(size, "this batch", _ADVICE)


def allocation_error(size: int, error: OSError) -> ResourceError:
    """The error to raise when the operating system refuses to allocate `size` bytes."""
    return ResourceError(f"cannot allocate {format_bytes(size)} for a batch ({error.strerror}): {_ADVICE}")


class _Buffer(mmap.mmap):
    lease: object  # a weak reference to the array that uses it


class BufferPool(Allocator):
    """Allocates arrays, and takes an array's memory back once its last view has been freed.

    It is thread-safe without a lock, which a fork could copy while held: every step is a single deque operation.
    """

    refusals = (MemoryError, ResourceError)

    def __init__(self) -> None:
        self._free: deque[_Buffer] = deque(maxlen=_MAX_FREE_BUFFERS)
        self._mapped: deque[weakref.ref[_Buffer]] = deque()  # the free buffers, and those in use

    def take(self, size: int) -> Array:
        """Allocate `size` writable bytes."""
        if size < _MIN_POOLED_BYTES:
            return np.empty(size, np.uint8)
        buffer = self._reuse(size) or self._map(size)
        # NumPy makes this array the base of all its views, and a tensor keeps its view alive.
        array = np.frombuffer(buffer, np.uint8, size)
        # This is `lambda _: self._free.append(buffer)` with no Python code, in which a Ctrl-C would be swallowed.
        release = partial(next, map(self._free.append, [buffer]))
        buffer.lease = weakref.ref(array, release)
        return array

    def copy_of(self, ids: Array) -> Array:
        return ids.copy()

    def release(self) -> None:
        """Unmap the free buffers. Those in use are unmapped when they are freed."""
        for reference in self._mapped.copy():
            if (buffer := reference()) is not None:
                buffer.lease = None
        self._free.clear()

    def _map(self, size: int) -> _Buffer:
        buffer = _map_buffer(size)
        with suppress(IndexError):  # look at the two oldest entries, and forget those that have been unmapped
            for _ in range(2):
                if (reference := self._mapped.popleft())() is not None:
                    self._mapped.append(reference)
        self._mapped.append(weakref.ref(buffer))
        return buffer

    def _reuse(self, size: int) -> _Buffer | None:
        """Claim the most recently freed buffer that fits. `remove` decides between threads that want the same one."""
        for buffer in reversed(self._free.copy()):
            if size <= len(buffer) <= 2 * size:
                with suppress(ValueError):
                    self._free.remove(buffer)
                    return buffer
        return None


def _map_buffer(size: int) -> _Buffer:
    """Map a new buffer with a quarter to spare, so that it also fits slightly larger batches."""
    require_for_batch(size)
    try:
        buffer = _Buffer(-1, size + size // 4, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    except OSError as error:
        raise allocation_error(size, error) from error
    with suppress(OSError):
        buffer.madvise(mmap.MADV_HUGEPAGE)
    return buffer
