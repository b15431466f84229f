"""The axis `feature_storage`: moving features to memory or to files, and making the page cache forget them."""

import ctypes
import mmap
import os
import time
import weakref
from collections.abc import Iterator
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from hopkernels.cache import unwritable
from hopsampler.errors import ResourceError
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph
from hopsampler.graph.mapped_files import MappedFile, file_of, map_in_place, own_mappings, read_in_order
from hopsampler.system.limits import require_memory

# A file counts as cold if no more of it than this is cached.
_MAX_CACHED_SHARE = 0.02
# Reads that an epoch started may still be under way, and their pages cannot be dropped yet.
_EVICTION_ATTEMPTS, _SECONDS_BETWEEN_ATTEMPTS = 40, 0.05


def _features(graph: Graph) -> Iterator[tuple[str, Array]]:
    return ((name, rows) for name, rows in graph.contents.arrays.items() if name.startswith("features/"))


def with_features_in_memory(graph: Graph) -> Graph:
    """The peers copy the features, so native must not be left reading them from a user's file."""
    copies: dict[str, Array] = {}
    for name, rows in _features(graph):
        if file_of(rows) is not None:
            require_memory(rows.nbytes, "a copy of the features", "use --level loader --feature-storage disk")
            with read_in_order(rows):
                copies[name] = rows.copy()
    return graph.with_arrays(copies) if copies else graph


def with_features_on_disk(graph: Graph, folder: Path) -> Graph:
    """Features that are in no file go to .npy files in `folder`, which are deleted with the graph."""
    files, mapped = [], {}
    for name, rows in _features(graph):
        if file_of(rows) is None and rows.nbytes:
            try:
                file = NamedTemporaryFile(prefix="features-", suffix=".npy", dir=folder)  # noqa: SIM115
                np.save(file, rows)
                file.flush()
                os.fsync(file.fileno())  # only clean pages can be dropped
            except OSError as error:
                raise ResourceError(unwritable(folder, error)) from error
            files.append(file)
            mapped[name] = map_in_place(np.load(file.name, mmap_mode="r"))
    on_disk = graph.with_arrays(mapped)
    for file in files:
        weakref.finalize(on_disk, file.close)
    return on_disk


class ColdFeatures:
    """A graph's feature files, in the process that is timed."""

    def __init__(self, graph: Graph) -> None:
        self._files = [file for _, rows in _features(graph) if (file := file_of(rows)) is not None]
        self._libc = ctypes.CDLL(None)

    def unmap_pages(self) -> None:
        """The page cache keeps a page that any process has touched through a mapping, until that process does this."""
        paths = {file.reference.path for file in self._files}
        for mapping in own_mappings():
            if mapping.path in paths:
                length = ctypes.c_size_t(mapping.end - mapping.start)
                self._libc.madvise(ctypes.c_void_p(mapping.start), length, mmap.MADV_DONTNEED)

    def evict(self) -> None:
        """Drop the files from the page cache, and make sure that they are gone."""
        for file in self._files:
            for _ in range(_EVICTION_ATTEMPTS):
                self.unmap_pages()
                os.posix_fadvise(file.descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
                if self._cached_share(file) <= _MAX_CACHED_SHARE:
                    break
                time.sleep(_SECONDS_BETWEEN_ATTEMPTS)
            else:
                raise ResourceError(
                    "the features stay in the page cache, so they cannot be timed on disk: keep their file on a disk "
                    "and not in tmpfs, make it yours to write, and let no worker process or other program map it"
                )

    def _cached_share(self, file: MappedFile) -> float:
        """Linux reports every page as cached unless the user owns the file, or may write to it."""
        is_cached = np.zeros(-(-len(file) // mmap.PAGESIZE), np.uint8)
        address = ctypes.c_void_p(np.frombuffer(file, np.uint8).ctypes.data)
        self._libc.mincore(address, ctypes.c_size_t(len(file)), ctypes.c_void_p(is_cached.ctypes.data))
        return float((is_cached & 1).mean())
