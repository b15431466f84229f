"""Mapping a file with huge pages. Without them, random reads of a large graph take a fifth longer.

A file on disk gets them if its file system can. Anonymous shared memory gets none by default, and must ask.
"""

import ctypes
import mmap
import os
from contextlib import suppress

import numpy as np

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
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_long
    address = ctypes.c_void_p(np.frombuffer(mapping, np.uint8).ctypes.data)
    flags = mmap.MAP_SHARED | _MAP_FIXED
    if libc.mmap(address, ctypes.c_size_t(size), mmap.PROT_READ, flags, descriptor, ctypes.c_long(0)) == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    with suppress(OSError):
        mapping.madvise(mmap.MADV_HUGEPAGE, 0, size)
    return mapping


def move_to_huge_pages(mapping: mmap.mmap, size: int) -> None:
    """For shared memory. It costs one copy, and every process that maps it gains."""
    with suppress(OSError):
        mapping.madvise(_MADV_COLLAPSE, 0, size // _HUGE_PAGE * _HUGE_PAGE)
