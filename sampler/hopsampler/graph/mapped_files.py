"""Attributes that stay in the user's file, which may be larger than memory.

A graph maps the file for itself and keeps it open. Other processes get a `FileReference`, and map it too.
"""

import mmap
import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from glob import glob
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from hopsampler.errors import InputError, ResourceError
from hopsampler.graph.arrays import Array
from hopsampler.system.disk import memory_backed_devices

# Mapping takes milliseconds and two descriptors. A tensor or a small part of a file is not worth that below this size.
_MIN_PART_BYTES = 1 << 20
# Shared memory that only looks like a file. Programs write to it as they would to any tensor.
_SHARED_MEMORY = ("/dev/zero", "/memfd:", "/SYSV")


class Mapping(NamedTuple):
    """One of this process's mappings of a file."""

    start: int
    end: int
    permissions: str
    offset: int  # in the file, of the address `start`
    inode: int
    path: str  # it ends in " (deleted)" if the file has no name


class FileChangedError(InputError):
    """A file that a graph maps is no longer as it was."""


class FileReference(NamedTuple):
    """Where an array is, and which version of the file holds it. It can be stored as JSON."""

    path: str
    offset: int
    inode: int
    size: int
    modified_ns: int

    def matches(self, status: os.stat_result) -> bool:
        return (status.st_ino, status.st_size, status.st_mtime_ns) == (self.inode, self.size, self.modified_ns)

    def changed(self) -> FileChangedError:
        return FileChangedError(
            f"{self.path} has changed since the graph mapped it: load or build the graph again. To keep a snapshot, "
            "pass a copy of the array, or use graph.save"
        )


class MappedFile(mmap.mmap):
    """The `base` of an array that stays in its file."""

    reference: FileReference
    descriptor: int

    def require_unchanged(self) -> None:
        if not self.reference.matches(os.fstat(self.descriptor)):
            raise self.reference.changed()


def file_of(array: Array) -> MappedFile | None:
    """The file of one of a graph's arrays, or None if the graph holds the array itself."""
    return array.base if isinstance(array.base, MappedFile) else None


def unchanged(array: Array) -> Array:
    """Return `array`, or raise if its file has changed."""
    if (file := file_of(array)) is not None:
        file.require_unchanged()
    return array


@contextmanager
def read_in_order(array: Array) -> Iterator[None]:
    """Wraps a read of a whole array. If it is in a file, that reads ahead, and must stay unchanged."""
    file = file_of(unchanged(array))
    if file is None:
        yield
        return
    file.madvise(mmap.MADV_SEQUENTIAL)
    try:
        yield
    finally:
        file.madvise(mmap.MADV_RANDOM)
        file.madvise(mmap.MADV_DONTNEED)  # or this process would keep the whole file in the page cache
        file.require_unchanged()


def map_reference(reference: FileReference, dtype: np.dtype[Any], shape: Any, owner_pid: int | None = None) -> Array:
    """Map an array. If its file was deleted or replaced, it is found among the open files of process `owner_pid`."""
    for path in (reference.path, *_open_files(owner_pid)):
        if not _is_file(path, reference.matches):
            continue
        try:
            with open(path, "rb") as opened:
                file = MappedFile(opened.fileno(), reference.size, access=mmap.ACCESS_READ)
                descriptor = os.dup(opened.fileno())
        except ValueError:  # it has just shrunk
            break
        except OSError as error:
            fix = "check its permissions, and the limits in `ulimit -a`"
            raise ResourceError(f"cannot map {reference.path} ({error.strerror}): {fix}") from error
        weakref.finalize(file, os.close, descriptor).atexit = False
        file.reference, file.descriptor = reference, descriptor
        file.require_unchanged()
        file.madvise(mmap.MADV_RANDOM)  # a fault reads one page, and not those around it
        return np.ndarray(shape, dtype, file, reference.offset)
    raise reference.changed()


def map_in_place(array: Array) -> Array | None:
    """The same rows in a mapping of their own, if a user's array is a contiguous part of a memory-mapped file."""
    mapping = find_mapping(array)
    if mapping is None:
        return None
    offset = mapping.offset + array.ctypes.data - mapping.start
    is_writable = "w" in mapping.permissions
    # A deleted file can be reached through its open descriptors. Several may have had the same name.
    descriptors = (link for link in _open_files(os.getpid()) if _target_of(link) == mapping.path)
    same_inode = (link for link in descriptors if _is_file(link, lambda status: status.st_ino == mapping.inode))
    for candidate in chain([mapping.path], same_inode):
        with suppress(OSError), open(candidate, "rb") as file:
            if is_writable:
                if os.fstat(file.fileno()).st_dev in memory_backed_devices():  # writes there leave no trace
                    return None
                os.fdatasync(file.fileno())  # a later write through the user's mapping then changes the file's time
            status = os.fstat(file.fileno())
            if offset + array.nbytes > status.st_size:
                raise InputError(f"{mapping.path} has shrunk since it was mapped: open it again")
            reference = FileReference(mapping.path, offset, status.st_ino, status.st_size, status.st_mtime_ns)
            return map_reference(reference, array.dtype, array.shape, os.getpid())
    return None


def find_mapping(array: Array) -> Mapping | None:
    """The mapping behind an `np.memmap`, a part of one or a tensor made from one.

    A copy-on-write mapping may differ from its file, so it does not count.
    """
    if not (array.nbytes and array.flags.c_contiguous and _may_be_mapped(array)):
        return None
    address = array.ctypes.data
    for mapping in own_mappings():
        if mapping.start <= address < mapping.end:
            return (
                mapping if mapping.permissions.endswith("s") and not mapping.path.startswith(_SHARED_MEMORY) else None
            )
    return None


def own_mappings() -> Iterator[Mapping]:
    with open("/proc/self/maps", "rb") as maps:
        lines = os.fsdecode(maps.read()).split("\n")
    for line in lines:
        fields = line.split(maxsplit=5)
        if len(fields) == 6 and fields[5].startswith("/"):
            addresses, permissions, offset, _, inode, path = fields
            start, end = (int(address, 16) for address in addresses.split("-"))
            yield Mapping(start, end, permissions, int(offset, 16), int(inode), path)


def _may_be_mapped(array: Array) -> bool:
    whole = array
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    is_large = array.nbytes >= _MIN_PART_BYTES
    if isinstance(whole, np.memmap) or file_of(whole) is not None:
        return is_large or 2 * array.nbytes >= whole.nbytes
    return is_large and hasattr(whole.base, "data_ptr")


def _is_file(path: str, is_right: Callable[[os.stat_result], bool]) -> bool:
    with suppress(OSError):
        return is_right(os.stat(path))
    return False


def _open_files(pid: int | None) -> list[str]:
    return glob(f"/proc/{pid}/fd/*") if pid else []


def _target_of(link: str) -> str | None:
    with suppress(OSError):
        return os.readlink(link)
    return None
