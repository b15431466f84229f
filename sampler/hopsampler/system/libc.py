"""System calls that Python's own modules do not offer in the form that is needed."""

import ctypes
import os

_MFD_CLOEXEC = 1


def create_memfd(label: str) -> int:
    """The descriptor of a new memfd: an unnamed file in memory, which does not count against the size of /dev/shm.

    Many conda builds of Python lack `os.memfd_create`.
    """
    return _call("memfd_create", ctypes.c_int, label.encode(), _MFD_CLOEXEC)


def map_file(descriptor: int, size: int, protection: int, flags: int, address: int | None = None) -> int:
    """Map a file's first `size` bytes, and return their address.

    `mmap.mmap` would hold a descriptor open, and cannot be given an address.
    """
    place, length, offset = ctypes.c_void_p(address), ctypes.c_size_t(size), ctypes.c_long(0)
    return _call("mmap", ctypes.c_long, place, length, protection, flags, descriptor, offset)


def unmap(address: int, size: int) -> None:
    _call("munmap", ctypes.c_int, ctypes.c_void_p(address), ctypes.c_size_t(size))


def _call(name: str, result_type: type[ctypes.c_int | ctypes.c_long], *arguments: object) -> int:
    function = ctypes.CDLL(None, use_errno=True)[name]
    function.restype = result_type
    result: int = function(*arguments)
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
