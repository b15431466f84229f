"""Slots: the reused shared memory through which a worker process gets seeds and returns a batch.

A slot is a memfd or, when memory is short, a file with no name. So it takes nothing from /dev/shm and leaves
nothing behind. The consumer writes a task's seeds at its start. The worker reads them, fills the slot with
the result's arrays and its pickle, and answers with a `Parcel` that says where those are.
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

from hopbench.errors import InputError, ResourceError
from hopbench.graphs.arrays import Array
from hopbench.processes.disk import has_room
from hopbench.processes.lifeline import close_on_fork
from hopbench.processes.limits import available_memory, format_bytes, total_memory
from hopbench.processes.memfd import create_memfd
from hopbench.sampling.buffers import BufferPool, require_for_batch, shortage

_ALIGNMENT = 64
# Slots leave this much memory to the rest of the program. Growth below the second figure is not worth a check.
_HEADROOM, _SLIGHT = 64 << 20, 256 << 10
_NO_ROOM = (errno.ENOMEM, errno.ENOSPC)


class SlotShortageError(ResourceError):
    """Slots cannot stay in memory. The loader catches this, and goes on with fewer of them, on disk."""


@dataclass(frozen=True)
class Parcel:
    """Where in a slot a result's manifest is. All its arrays come before that."""

    start: int
    end: int


@cache
def _slots() -> weakref.WeakSet["Slot"]:
    slots: weakref.WeakSet[Slot] = weakref.WeakSet()

    def retire_held() -> None:
        for slot in list(slots):
            slot.retired |= slot.held

    os.register_at_fork(before=retire_held)
    return slots


def _map(descriptor: int) -> Any:
    """A whole file, mapped until the result dies. `mmap.mmap` would keep a descriptor open for as long."""
    libc, size = ctypes.CDLL(None, use_errno=True), os.fstat(descriptor).st_size
    libc.mmap.restype = ctypes.c_long
    length, access = ctypes.c_size_t(size), mmap.PROT_READ | mmap.PROT_WRITE
    if (address := libc.mmap(None, length, access, mmap.MAP_SHARED, descriptor, ctypes.c_long(0))) == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    mapping = (ctypes.c_char * size).from_address(address)
    weakref.finalize(mapping, libc.munmap, ctypes.c_long(address), length).atexit = False
    return mapping


class Slot:
    """The consumer's side. It is in memory, unless a folder is given."""

    def __init__(self, folder: Path | None) -> None:
        self.file = close_on_fork(
            TemporaryFile(buffering=0, dir=folder) if folder else open(create_memfd("hopbench-slot"), "rb+", 0)  # noqa: SIM115
        )
        # A child that was forked while the slot was held may read that batch for good, so it is not reused.
        self.retired = False
        self._mapping: Any = None
        self._lease: weakref.ref[Array] | None = None
        _slots().add(self)

    @property
    def held(self) -> bool:
        """Whether any memory of the last batch in this slot is still in use."""
        return self._lease is not None and self._lease() is not None

    def put_seeds(self, data: bytes) -> None:
        written = 0
        try:
            while written < len(data):
                written += os.pwrite(self.file.fileno(), data[written:], written)
        except OSError as error:
            raise _refusal(len(data), error) from error

    def open(self, parcel: Parcel, copy_to: BufferPool | None) -> Any:
        """The result in this slot. Its arrays hold the slot, unless they are copied to `copy_to`."""
        if self._mapping is None or len(self._mapping) < parcel.end:
            self._mapping = _map(self.file.fileno())
        spans, body = pickle.loads(self._mapping[parcel.start : parcel.end])
        lease = np.frombuffer(self._mapping, np.uint8, parcel.start)
        buffers = [lease[start : start + size] for start, size in spans]
        if copy_to is None:
            self._lease = weakref.ref(lease)
        else:
            buffers = [np.concatenate([buffer], out=copy_to.take(len(buffer))) for buffer in buffers]
        return pickle.loads(body, buffers=buffers)

    def close(self) -> None:
        """A batch that is still held keeps the mapping, and so stays valid."""
        self._mapping = None
        self.file.close()


class SlotWriter:
    """The worker's side. It is an allocator for the kernels, so they write straight into the slot."""

    def __init__(self, descriptor: int, on_disk: bool) -> None:
        self._descriptor, self._on_disk = descriptor, on_disk
        self._bytes: Array = np.empty(0, np.uint8)
        self._reserved = self._used = 0
        self._taken: dict[tuple[int, int], int] = {}  # each array's address and size, and its place

    def begin(self, size: int) -> bytes:
        """Read a task's pickled seeds, and start a new result."""
        self._used = 0
        seeds = self.take(size).tobytes()
        self._used, self._taken = 0, {}
        return seeds

    def take(self, size: int) -> Array:
        """The next `size` bytes of the slot, which grows as needed."""
        start = -(-self._used // _ALIGNMENT) * _ALIGNMENT
        self._used = start + size
        if self._used > self._reserved:
            self._reserve(self._used)
        array = self._bytes[start : self._used]
        self._taken[array.ctypes.data, size] = start
        return array

    def _reserve(self, size: int) -> None:
        """Allocate pages before they are written, so that a shortage is an error and never a SIGBUS."""
        try:
            if size - self._reserved > _SLIGHT:
                self._require_room(size)
            os.posix_fallocate(self._descriptor, self._reserved, size - self._reserved)
            if size > len(self._bytes):
                # The part beyond `size` is a hole, and costs nothing. It makes mapping again rare.
                os.ftruncate(self._descriptor, 2 * size)
                self._bytes = np.frombuffer(mmap.mmap(self._descriptor, 0), np.uint8)
        except OSError as error:
            raise _refusal(size, error) from error
        self._reserved = size

    def _require_room(self, size: int) -> None:
        """The kernel would grant the memory and then kill a process for it, or let a disk be filled."""
        growth = size - self._reserved
        if size > total_memory():  # no model could use such a batch, wherever it is
            require_for_batch(size)
        if self._on_disk and not has_room(self._descriptor, growth):
            raise OSError(errno.ENOSPC, "memory is short, and so is the disk for temporary files")
        if not self._on_disk and growth + _HEADROOM > (available := available_memory()):
            needs = f"a batch needs {format_bytes(size)} with {format_bytes(_HEADROOM)} to spare"
            raise SlotShortageError(f"{needs}, and {format_bytes(available)} is available")

    def finish(self, result: object) -> Parcel:
        """Pickle `result` into the slot. Arrays that came from `take` stay where they are."""
        spans = []

        def place(buffer: pickle.PickleBuffer) -> None:
            data = np.frombuffer(buffer.raw(), np.uint8)
            start = self._taken.get((data.ctypes.data, len(data)))
            spans.append((self._append(data) if start is None else start, len(data)))

        body = io.BytesIO()
        _Pickler(body, protocol=5, buffer_callback=place).dump(result)
        start = self._append(np.frombuffer(pickle.dumps((spans, body.getvalue())), np.uint8))
        return Parcel(start, self._used)

    def _append(self, data: Array) -> int:
        self.take(len(data))[:] = data
        return self._used - len(data)

    def close(self) -> None:
        os.close(self._descriptor)


def _refusal(size: int, error: OSError) -> ResourceError:
    refusal = shortage(size, error)
    return SlotShortageError(str(refusal).rpartition(": ")[0]) if error.errno in _NO_ROOM else refusal


class _Pickler(pickle.Pickler):
    """Sends plain tensors as raw bytes. Torch's own way would write each one's whole storage."""

    def reducer_override(self, value: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch is None or not isinstance(value, torch.Tensor):
            return NotImplemented
        if value.device.type != "cpu":
            raise InputError(f"a worker returned a tensor on {value.device}: move batches in `transform`")
        plain = type(value) is torch.Tensor and value.layout == torch.strided and value.numel()
        if not plain or value.requires_grad or value.is_quantized or value.is_nested:
            return NotImplemented
        flat = value.resolve_conj().resolve_neg().contiguous().as_strided((value.numel(),), (1,))
        return _tensor, (flat.view(torch.uint8).numpy(), value.dtype, tuple(value.shape))


def _tensor(data: Array, dtype: Any, shape: tuple[int, ...]) -> Any:
    import torch

    return torch.from_numpy(data).view(dtype).reshape(shape)
