"""Slots: reusable shared memory through which a worker process receives seeds and returns a batch.

A slot is a memfd or, when memory is short, an unnamed file. So it takes no space in /dev/shm and leaves nothing
behind. The consumer writes a task's seeds at the start of the slot. The worker reads them, and overwrites the slot
with the result's arrays, followed by a manifest: the arrays' positions and the result's pickle. It then replies with
a `ResultLocation`, which points to the manifest.
"""

import ctypes
import errno
import io
import mmap
import os
import pickle
import sys
import weakref
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from hopkernels.cpu.tables import Allocator
from hopsampler.errors import InputError, ResourceError
from hopsampler.graph.arrays import Array
from hopsampler.sampling.buffer_pool import BufferPool, allocation_error, require_for_batch
from hopsampler.system.disk import has_room
from hopsampler.system.libc import create_memfd, map_file, unmap
from hopsampler.system.lifeline import close_on_fork
from hopsampler.system.limits import available_memory, format_bytes, total_memory

_ALIGNMENT = 64
# Slots leave this much memory to the rest of the program.
_HEADROOM_BYTES = 64 << 20
# A slot may grow by this much without a check of the available memory, which would cost more than it is worth.
_UNCHECKED_GROWTH_BYTES = 256 << 10
_OUT_OF_SPACE_ERRNOS = (errno.ENOMEM, errno.ENOSPC)


class SlotShortageError(ResourceError):
    """There is too little memory for the slots. The loader catches this, and continues with fewer slots, on disk."""


@dataclass(frozen=True)
class ResultLocation:
    """The byte range of a result's manifest in its slot. All of the result's arrays come before `start`."""

    start: int
    end: int


@cache
def _live_slots() -> weakref.WeakSet["Slot"]:
    """This process's slots. The first call installs the hook that retires the held ones at every fork."""
    slots: weakref.WeakSet[Slot] = weakref.WeakSet()

    def retire_held_slots() -> None:
        for slot in list(slots):
            if slot.held:
                slot.retired = True

    os.register_at_fork(before=retire_held_slots)
    return slots


def _map_whole_file(descriptor: int) -> Any:
    """Map a whole file until the result is freed."""
    size = os.fstat(descriptor).st_size
    address = map_file(descriptor, size, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED)
    mapping = (ctypes.c_char * size).from_address(address)
    finalizer = weakref.finalize(mapping, unmap, address, size)
    finalizer.atexit = False
    return mapping


class Slot:
    """The consumer's side of a slot. It is in memory, unless a folder is given."""

    def __init__(self, folder: Path | None) -> None:
        if folder:
            file: Any = TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115
        else:
            file = open(create_memfd("hopbench-slot"), "rb+", buffering=0)  # noqa: SIM115
        self.file = close_on_fork(file)
        # A child that is forked while the slot is held may read that batch at any later time, so the slot is then
        # retired: it is replaced before it would be written to again. So is one that batches no longer fill.
        self.retired = False
        self._mapping: Any = None
        self._batch_memory: weakref.ref[Array] | None = None  # the base array of all the last batch's arrays
        _live_slots().add(self)

    @property
    def held(self) -> bool:
        """Whether any memory of the last batch in this slot is still in use."""
        return self._batch_memory is not None and self._batch_memory() is not None

    def write_seeds(self, data: bytes) -> None:
        written = 0
        try:
            while written < len(data):
                written += os.pwrite(self.file.fileno(), data[written:], written)
        except OSError as error:
            raise _slot_allocation_error(len(data), error) from error

    def read_result(self, location: ResultLocation, copy_to: BufferPool | None) -> Any:
        """Unpickle the result. Its arrays point into the slot and hold it, unless they are copied to `copy_to`."""
        if self._mapping is None or len(self._mapping) < location.end:
            self._mapping = _map_whole_file(self.file.fileno())
        array_spans, pickled_result = pickle.loads(self._mapping[location.start : location.end])
        batch_memory = np.frombuffer(self._mapping, np.uint8, location.start)
        buffers = [batch_memory[start : start + size] for start, size in array_spans]
        if copy_to is None:
            self._batch_memory = weakref.ref(batch_memory)
        else:
            # `concatenate` of one array copies it into `out`, and returns that.
            buffers = [np.concatenate([buffer], out=copy_to.take(len(buffer))) for buffer in buffers]
        return pickle.loads(pickled_result, buffers=buffers)

    def close(self) -> None:
        """Close the file. A batch that is still in use keeps the mapping alive, and so stays valid."""
        self._mapping = None
        self.file.close()


class SlotWriter(Allocator):
    """The worker's side of a slot. It is an `Allocator`, so the kernels write straight into the slot."""

    def __init__(self, descriptor: int, on_disk: bool) -> None:
        self._descriptor = descriptor
        self._on_disk = on_disk
        self._memory: Array = np.empty(0, np.uint8)
        self._reserved_bytes = 0
        self._used_bytes = 0
        self._offsets: dict[tuple[int, int], int] = {}  # of the arrays from `take`, by their address and size

    def read_seeds(self, size: int) -> bytes:
        """Return a task's pickled seeds, and empty the slot for its result."""
        self._used_bytes = 0
        seeds = self.take(size).tobytes()
        self._used_bytes = 0
        self._offsets = {}
        return seeds

    def take(self, size: int) -> Array:
        """Allocate the next `size` bytes of the slot, which grows as needed."""
        start = (self._used_bytes + _ALIGNMENT - 1) // _ALIGNMENT * _ALIGNMENT
        self._used_bytes = start + size
        if self._used_bytes > self._reserved_bytes:
            self._reserve(self._used_bytes)
        array = self._memory[start : self._used_bytes]
        self._offsets[array.ctypes.data, size] = start
        return array

    def _reserve(self, size: int) -> None:
        """Allocate pages before they are written, so that a shortage is an error and never a SIGBUS."""
        growth = size - self._reserved_bytes
        try:
            if growth > _UNCHECKED_GROWTH_BYTES:
                self._require_room(size, growth)
            os.posix_fallocate(self._descriptor, self._reserved_bytes, growth)
            if size > len(self._memory):
                # Doubling makes remapping rare. The file is sparse beyond `size`, so it costs nothing.
                os.ftruncate(self._descriptor, 2 * size)
                self._memory = np.frombuffer(mmap.mmap(self._descriptor, 0), np.uint8)
        except OSError as error:
            raise _slot_allocation_error(size, error) from error
        self._reserved_bytes = size

    def _require_room(self, size: int, growth: int) -> None:
        """Check in advance: the kernel would grant the memory and then kill a process, or let the disk fill up."""
        if size > total_memory():  # no model could use such a batch, even from disk
            require_for_batch(size)
        if self._on_disk:
            if not has_room(self._descriptor, growth):
                raise OSError(errno.ENOSPC, "memory is short, and so is the disk for temporary files")
            return
        available = available_memory()
        if growth + _HEADROOM_BYTES > available:
            raise SlotShortageError(
                f"a batch needs {format_bytes(size)} with {format_bytes(_HEADROOM_BYTES)} to spare, "
                f"and {format_bytes(available)} is available"
            )

    def write_result(self, result: object) -> ResultLocation:
        """Pickle `result` into the slot. Arrays that came from `take` stay in place, and others are copied in."""
        array_spans = []

        def store_array(buffer: pickle.PickleBuffer) -> None:
            data = np.frombuffer(buffer.raw(), np.uint8)
            start = self._offsets.get((data.ctypes.data, len(data)))
            if start is None:
                start = self._append(data)
            array_spans.append((start, len(data)))

        pickled_result = io.BytesIO()
        _TensorPickler(pickled_result, protocol=5, buffer_callback=store_array).dump(result)
        manifest = pickle.dumps((array_spans, pickled_result.getvalue()))
        manifest_start = self._append(np.frombuffer(manifest, np.uint8))
        return ResultLocation(manifest_start, self._used_bytes)

    def _append(self, data: Array) -> int:
        """Copy `data` into the slot, and return its offset."""
        self.take(len(data))[:] = data
        return self._used_bytes - len(data)

    def close(self) -> None:
        os.close(self._descriptor)


def _slot_allocation_error(size: int, error: OSError) -> ResourceError:
    resource_error = allocation_error(size, error)
    if error.errno not in _OUT_OF_SPACE_ERRNOS:
        return resource_error
    cause, _, _advice = str(resource_error).rpartition(": ")  # the loader adds its own advice
    return SlotShortageError(cause)


class _TensorPickler(pickle.Pickler):
    """Pickles plain tensors as raw bytes. Torch's own pickling would write each tensor's whole storage."""

    def reducer_override(self, value: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch is None or not isinstance(value, torch.Tensor):
            return NotImplemented
        if value.device.type != "cpu":
            raise InputError(f"a worker returned a tensor on {value.device}: move batches in `transform`")
        is_dense = type(value) is torch.Tensor and value.layout == torch.strided
        if not is_dense or not value.numel() or value.requires_grad or value.is_quantized or value.is_nested:
            return NotImplemented
        flat = value.resolve_conj().resolve_neg().contiguous().as_strided((value.numel(),), (1,))
        return _rebuild_tensor, (flat.view(torch.uint8).numpy(), value.dtype, tuple(value.shape))


def _rebuild_tensor(data: Array, dtype: Any, shape: tuple[int, ...]) -> Any:
    import torch

    return torch.from_numpy(data).view(dtype).reshape(shape)
