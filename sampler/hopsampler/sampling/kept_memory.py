"""The memory that is kept from batch to batch. It follows the work: what a huge batch needed is soon given back."""

import ctypes
from collections.abc import Callable
from contextlib import suppress

from hopsampler.sampling.buffer_pool import BufferPool

# Sizes have fallen once this many batches in a row are under half of the largest. An epoch's short last batch is one.
_PATIENCE = 3
# A fall of fewer bytes is not worth the page faults that growing again would cost.
_MIN_FALL_BYTES = 8 << 20


class HighWaterMark:
    """Tells when batches have become much smaller than the largest one. A race between threads only delays that."""

    def __init__(self) -> None:
        self._largest = 0
        self._num_smaller = 0

    def has_fallen(self, size: int) -> bool:
        """Take one batch's bytes. After True, the mark starts again from that batch."""
        largest = self._largest
        if size > largest:
            self._largest = size
        if 2 * size >= largest or largest - size < _MIN_FALL_BYTES:
            self._num_smaller = 0
            return False
        self._num_smaller += 1
        if self._num_smaller < _PATIENCE:
            return False
        self._largest, self._num_smaller = size, 0
        return True


class KeptMemory:
    """A sampler's output buffers and the scratch memory of its kernels, which are released together."""

    def __init__(self) -> None:
        self.buffers = BufferPool()
        self._mark = HighWaterMark()
        self._releasers: list[Callable[[], None]] = [self.buffers.release]

    def on_release(self, release: Callable[[], None]) -> None:
        self._releasers.append(release)

    def note_batch(self, size: int) -> None:
        """Take the bytes of a finished batch."""
        if self._mark.has_fallen(size):
            self.release()

    def release(self) -> None:
        """Batches that are still held stay valid, and their memory is freed with them."""
        for release in self._releasers:
            release()
        trim_heap()


def trim_heap() -> None:
    """Have malloc return its free memory to the system."""
    with suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)
