"""How a graph reaches another process: as a small handle to a file that both map."""

import hashlib
import mmap
import os
import warnings
import weakref
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, ClassVar, NamedTuple

from hopbench.errors import HopbenchWarning, InputError, ResourceError
from hopbench.graphs import store
from hopbench.graphs.arrays import read_only
from hopbench.processes.disk import disk_folder
from hopbench.processes.limits import available_memory, require_memory
from hopbench.processes.memfd import create_memfd


class Handle(NamedTuple):
    """Where to find a graph. It holds only text and numbers, so it also travels as JSON."""

    identity: str
    pid: int
    descriptor: int
    path: str | None


class Backing:
    """An open store, on disk or anonymous, which stays open for as long as this object lives."""

    def __init__(self, descriptor: int, path: str | None, is_graph: bool = True) -> None:
        self._descriptor, self._path = descriptor, path
        weakref.finalize(self, os.close, descriptor).atexit = False
        self.contents, self.mapping = store.read(descriptor, path or "a shared graph", is_graph)

    @classmethod
    def from_path(cls, path: Path, is_graph: bool = True) -> "Backing":
        try:
            return cls(os.open(path, os.O_RDONLY), str(path.resolve()), is_graph)
        except OSError as error:
            raise InputError(f"cannot open {path}: {error.strerror}") from error

    @classmethod
    def anonymous(cls, contents: store.Contents, folder: Path | None, is_graph: bool) -> "Backing":
        """A copy of `contents` in a memfd or in `folder`. It has no name, and vanishes with its last user."""
        fix = "save it with graph.save(path) and open that with load_graph"
        size = sum(array.nbytes for array in contents.arrays.values())
        try:
            require_memory(0 if folder else size, "sharing this graph", fix)
        except ResourceError:
            if not (folder := disk_folder(size)):
                raise
            notice = f"shared memory is short, so workers map this graph from an unnamed file in {folder}"
            warnings.warn(notice, HopbenchWarning, 2)
        try:
            with TemporaryFile(dir=folder) if folder else open(create_memfd("hopbench-graph"), "wb") as file:
                store.write(file, contents)
                return cls(os.dup(file.fileno()), None, is_graph)
        except OSError as error:
            raise ResourceError(f"cannot share this graph ({error.strerror}): {fix}") from error

    @classmethod
    def from_handle(cls, handle: Handle, is_graph: bool = True) -> "Backing":
        # The owner's descriptor comes first: it is still right if the file was replaced or deleted.
        for place in (f"/proc/{handle.pid}/fd/{handle.descriptor}", handle.path):
            with suppress(OSError, InputError):
                if place and os.path.isfile(place):
                    backing = cls(os.open(place, os.O_RDONLY), handle.path, is_graph)
                    if backing.contents.identity == handle.identity:
                        return backing
        if handle.path:
            raise InputError(f"the pickled graph was in {handle.path}, which is gone or has changed")
        raise InputError(
            f"the pickled graph lived in the memory of process {handle.pid}, which no longer holds it: "
            "keep the graph alive there, or store it with graph.save(path) and open that with load_graph"
        )

    def handle(self) -> Handle:
        return Handle(self.contents.identity, os.getpid(), self._descriptor, self._path)


class Shared:
    """Arrays that never change. They start in private memory or in a file, and are shared on first need."""

    _is_graph: ClassVar[bool] = False

    def __init__(self, source: store.Contents | Backing) -> None:
        self._source = source
        for array in self.contents.arrays.values():
            read_only(array)

    @property
    def contents(self) -> store.Contents:
        """Hold on to none of its arrays, or the private copy stays in memory once they are shared."""
        source = self._source
        return source.contents if isinstance(source, Backing) else source

    def handle(self, folder: Path | None = None) -> Handle:
        """What another process needs to map these arrays.

        Those in private memory first move to a memfd or, given a folder, to a file there that has no name.
        """
        if not isinstance(self._source, Backing):
            moved = Backing.anonymous(self.contents, folder, self._is_graph)
            # Another thread may have moved them meanwhile, and its handle must stay good.
            if not isinstance(self._source, Backing):
                self._source = moved
        return self._source.handle()

    @property
    def is_stored(self) -> bool:
        """Whether they are mapped from a file that has a name."""
        return isinstance(self._source, Backing) and self._source.handle().path is not None

    @cached_property
    def checksum(self) -> str:
        """Of every byte. It is the same for equal arrays, however they were made."""
        digest = hashlib.sha256(repr(self.contents.schema).encode())
        for name, array in sorted(self.contents.arrays.items()):
            checksum = zlib.crc32(array.reshape(-1).view("u1").data)
            digest.update(repr((name, array.dtype.descr, array.shape, checksum)).encode())
        return digest.hexdigest()[:32]

    def page_in(self) -> None:
        """Read back from the disk what the system has dropped from its cache, unless it could not keep it all."""
        arrays = self.contents.arrays.values()
        if 2 * sum(array.nbytes for array in arrays) < available_memory():
            for array in arrays:
                array.reshape(-1).view("u1")[:: mmap.PAGESIZE].sum()

    def page_out(self) -> None:
        """Take mapped arrays out of this process's resident memory. They stay in the cache, and come back on use."""
        if isinstance(self._source, Backing):
            with suppress(OSError):  # locked pages stay
                self._source.mapping.madvise(mmap.MADV_DONTNEED)

    def adopt(self, handle: Sequence[Any]) -> None:
        """Give up these arrays for another process's, which must have the same `checksum`."""
        self._source = Backing.from_handle(Handle(*handle), self._is_graph)

    def __deepcopy__(self, memo: object) -> "Shared":
        return self
