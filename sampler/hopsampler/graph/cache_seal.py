"""Notices damage to a graph in the cache, without reading a large one in full.

A seal is a small file beside the graph. It holds the graph's size, its modification time, and a checksum of blocks
from all over it. The time shows any later write, and the blocks show what a crash or a bad disk has zeroed.
"""

import mmap
import os
import zlib
from contextlib import suppress
from pathlib import Path

from hopsampler.errors import InputError
from hopsampler.graph import store
from hopsampler.graph.graph import Graph
from hopsampler.graph.sharing import Backing
from hopsampler.system.files import atomic_write

SUFFIX = ".seal"
_MAX_BYTES_READ_WHOLE = 1 << 24
_NUM_BLOCKS, _BLOCK_BYTES = 256, 4096


def save_sealed(graph: Graph, path: Path) -> None:
    with atomic_write(path) as file:
        store.write(file, graph.contents, by_reference=True)
    with atomic_write(path.with_suffix(SUFFIX)) as file:
        file.write(_seal_of(path))


def open_sealed(path: Path) -> Graph | None:
    """Returns None if the graph is missing or damaged."""
    with suppress(OSError, InputError):
        if path.with_suffix(SUFFIX).read_bytes() == _seal_of(path):
            return Graph.of(Backing.from_path(path))
    return None


def _seal_of(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        if status.st_size <= _MAX_BYTES_READ_WHOLE:
            content = file.readall()
        else:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)  # no read-ahead around the blocks
            last_start = status.st_size - _BLOCK_BYTES
            starts = (last_start * block // (_NUM_BLOCKS - 1) for block in range(_NUM_BLOCKS))
            content = b"".join(_read_block(file.fileno(), start) for start in starts)
    return f"{status.st_size} {status.st_mtime_ns} {zlib.crc32(content)}".encode()


def _read_block(descriptor: int, start: int) -> bytes:
    """It leaves no small pages in the page cache, as each would keep the 2 MB around it from becoming a huge page."""
    block = os.pread(descriptor, _BLOCK_BYTES, start)
    os.posix_fadvise(descriptor, start - start % mmap.PAGESIZE, _BLOCK_BYTES + mmap.PAGESIZE, os.POSIX_FADV_DONTNEED)
    return block
