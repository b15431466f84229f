"""Mapping a file with huge pages. Without them, random reads of a large graph take a fifth longer.

A file on disk gets them if its file system can. Anonymous shared memory gets none by default, and must ask.
"""

import mmap
import os
from contextlib import suppress

import numpy as np

from hopsampler.system.libc import map_file

_HUGE_PAGE = 2 << 20
_MAP_FIXED = 0x10
_MADV_COLLAPSE = 25  # since Linux 6.1


def map_read_only(descriptor: int, size: int) -> mmap.mmap:
    """Map a file's first `size` bytes. The mapping may be longer, and what follows those bytes must not be read."""
    if size < _HUGE_PAGE:
        return mmap.mmap(descriptor, size, access=mmap.ACCESS_READ)
    # Reading a header has started read-ahead in small pages, which would go on through the whole file.
    os.posix_fadvise(descriptor, 0, _HUGE_PAGE // 2, os.POSIX_FADV_DONTNEED)
    # Linux aligns an anonymous mapping of whole huge pages. The file then takes its place.
    length = -(-size // _HUGE_PAGE) * _HUGE_PAGE
    mapping = mmap.mmap(-1, length, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, prot=mmap.PROT_READ)
    address = np.frombuffer(mapping, np.uint8).ctypes.data
    map_file(descriptor, size, mmap.PROT_READ, mmap.MAP_SHARED | _MAP_FIXED, address)
    with suppress(OSError):
        mapping.madvise(mmap.MADV_HUGEPAGE, 0, size)
    return mapping


def move_to_huge_pages(mapping: mmap.mmap, size: int) -> None:
    """For shared memory. It costs one copy, and every process that maps it gains."""
    with suppress(OSError):
        mapping.madvise(_MADV_COLLAPSE, 0, size // _HUGE_PAGE * _HUGE_PAGE)
