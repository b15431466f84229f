"""Sharing a graph between processes without copying it.

A process passes a small `Handle`, and the receiver memory-maps the same file. A graph that was built in memory is
first moved to a file that has no name, normally a memfd.
"""

import hashlib
import mmap
import os
import warnings
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from multiprocessing.context import get_spawning_popen
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, ClassVar, NamedTuple

from hopkernels.cache import cache_folder, unwritable
from hopsampler.errors import HopbenchWarning, InputError, ResourceError
from hopsampler.graph import store
from hopsampler.graph.arrays import read_only
from hopsampler.graph.mapped_files import FileChangedError, file_of, read_in_order
from hopsampler.system.disk import disk_folder
from hopsampler.system.huge_pages import move_to_huge_pages
from hopsampler.system.libc import create_memfd
from hopsampler.system.limits import available_memory, require_memory

_SAVE_INSTEAD = "save it with graph.save(path) and open that with load_graph"
_pickles_for_children = ContextVar("pickles_for_children", default=False)


@contextmanager
def pickling_for_children() -> Iterator[None]:
    """In this block, arrays in memory pickle as handles. The caller must keep them alive while its children run."""
    token = _pickles_for_children.set(True)
    try:
        yield
    finally:
        _pickles_for_children.reset(token)


class Handle(NamedTuple):
    """Where another process can find a graph. It holds only strings and numbers, so it can also be sent as JSON."""

    identity: str
    pid: int
    descriptor: int
    path: str | None


class Backing:
    """A memory-mapped file in the stored format, named or anonymous. It stays open for as long as this lives."""

    def __init__(self, descriptor: int, path: str | None, is_graph: bool = True, owner_pid: int | None = None) -> None:
        self._descriptor = descriptor
        self._path = path
        finalizer = weakref.finalize(self, os.close, descriptor)
        finalizer.atexit = False
        self.contents, self.mapping = store.read(descriptor, path or "a shared graph", is_graph, owner_pid)

    @classmethod
    def from_path(cls, path: Path, is_graph: bool = True) -> "Backing":
        try:
            return cls(os.open(path, os.O_RDONLY), str(path.resolve()), is_graph)
        except OSError as error:
            raise InputError(f"cannot open {path}: {error.strerror}") from error

    @classmethod
    def anonymous(cls, contents: store.Contents, folder: Path | None, is_graph: bool) -> "Backing":
        """Copy `contents` to a memfd, or to a file in `folder`. The file has no name, and vanishes with its last user.

        A temporary folder on disk is used instead of a memfd if memory is short.
        """
        if not folder:
            folder = _disk_folder_if_memory_is_short(store.own_bytes(contents))
        try:
            with TemporaryFile(dir=folder) if folder else open(create_memfd("hopbench-graph"), "wb") as file:
                store.write(file, contents, by_reference=True)
                backing = cls(os.dup(file.fileno()), None, is_graph, os.getpid())
                if not folder:
                    move_to_huge_pages(backing.mapping, file.tell())
                return backing
        except OSError as error:
            if folder and folder.is_relative_to(cache_folder()):
                raise ResourceError(unwritable(folder, error)) from error
            raise ResourceError(f"cannot share this graph ({error.strerror}): {_SAVE_INSTEAD}") from error

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Backing":
        with open(create_memfd("hopbench-graph"), "wb") as file:
            file.write(stored)
            file.flush()
            return cls(os.dup(file.fileno()), None)

    @classmethod
    def from_handle(cls, handle: Handle, is_graph: bool = True) -> "Backing":
        # Try the owner's descriptor first, because it stays valid if the file was replaced or deleted.
        for candidate in (f"/proc/{handle.pid}/fd/{handle.descriptor}", handle.path):
            try:
                if candidate and os.path.isfile(candidate):
                    backing = cls(os.open(candidate, os.O_RDONLY), handle.path, is_graph, handle.pid)
                    if backing.contents.identity == handle.identity:
                        return backing
            except FileChangedError:
                raise
            except (OSError, InputError):
                continue
        if handle.path:
            raise InputError(f"the pickled graph was in {handle.path}, which is gone or has changed")
        raise InputError(
            f"the pickled graph lived in the memory of process {handle.pid}, which no longer holds it: "
            f"keep the graph alive there, or {_SAVE_INSTEAD}"
        )

    def handle(self) -> Handle:
        return Handle(self.contents.identity, os.getpid(), self._descriptor, self._path)


def _disk_folder_if_memory_is_short(size: int) -> Path | None:
    """None if `size` bytes fit in memory, and otherwise a folder with room for them. Raises if there is none."""
    try:
        require_memory(size, "sharing this graph", _SAVE_INSTEAD)
    except ResourceError:
        folder = disk_folder(size)
        if not folder:
            raise
        message = f"shared memory is short, so workers map this graph from an unnamed file in {folder}"
        warnings.warn(message, HopbenchWarning, stacklevel=3)
        return folder
    return None


class SharedArrays:
    """Immutable arrays that start in private memory or in a file, and are shared when another process needs them."""

    # Whether mapping the arrays validates that they form a whole graph.
    _is_graph: ClassVar[bool] = False

    def __init__(self, source: store.Contents | Backing) -> None:
        self._source = source
        for array in self.contents.arrays.values():
            read_only(array)

    @property
    def contents(self) -> store.Contents:
        """The schema and arrays. Keep no reference to an array, or its private copy stays in memory after sharing."""
        source = self._source
        return source.contents if isinstance(source, Backing) else source

    def handle(self, folder: Path | None = None) -> Handle:
        """What another process needs to map these arrays.

        Arrays in private memory are first moved to a memfd or, if `folder` is given, to an unnamed file in it.
        """
        if not isinstance(self._source, Backing):
            moved = Backing.anonymous(self.contents, folder, self._is_graph)
            # Another thread may have moved them meanwhile, and its handle must stay valid.
            if not isinstance(self._source, Backing):
                self._source = moved
        return self._source.handle()

    def _will_outlive_pickle(self) -> bool:
        """Whether the pickle being made is for a child process. Any other may be saved, or be returned from a pool."""
        starting_process = get_spawning_popen()
        if starting_process is not None:
            vars(starting_process).setdefault("hopbench_arrays", []).append(self)  # `start` drops its own arguments
        return starting_process is not None or _pickles_for_children.get()

    @property
    def is_stored(self) -> bool:
        """Whether the arrays are mapped from a named file."""
        return isinstance(self._source, Backing) and self._source.handle().path is not None

    @cached_property
    def checksum(self) -> str:
        """A checksum of every byte. It is the same for equal arrays, however they were made."""
        return self._checksum(by_reference=False)

    @cached_property
    def local_checksum(self) -> str:
        """Like `checksum`, for one machine. It does not read the arrays that stay in the user's files."""
        return self._checksum(by_reference=True)

    def _checksum(self, by_reference: bool) -> str:
        digest = hashlib.sha256(repr(self.contents.schema).encode())
        for name, array in sorted(self.contents.arrays.items()):
            if by_reference and (file := file_of(array)) is not None:
                checksum: object = file.reference
            else:
                with read_in_order(array):
                    checksum = zlib.crc32(array.reshape(-1).view("u1").data)
            digest.update(repr((name, array.dtype.descr, array.shape, checksum)).encode())
        return digest.hexdigest()[:32]

    def page_in(self) -> None:
        """Touch every page but those of the user's files, to reload any that were dropped, unless memory is short."""
        if 2 * store.own_bytes(self.contents) < available_memory():
            for array in self.contents.arrays.values():
                if file_of(array) is None:
                    array.reshape(-1).view("u1")[:: mmap.PAGESIZE].sum()

    def page_out(self) -> None:
        """Drop mapped arrays from this process's resident set. They stay in the page cache, and return on use."""
        if isinstance(self._source, Backing):
            with suppress(OSError):  # locked pages stay
                self._source.mapping.madvise(mmap.MADV_DONTNEED)

    def adopt(self, handle: Sequence[Any]) -> None:
        """Release these arrays and map another process's instead. Those must have the same `local_checksum`."""
        self._source = Backing.from_handle(Handle(*handle), self._is_graph)

    def __copy__(self) -> "SharedArrays":
        return self

    def __deepcopy__(self, memo: object) -> "SharedArrays":
        return self
