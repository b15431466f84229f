"""Files that live in memory, have no name, and take nothing from /dev/shm."""

import ctypes
import os

_CLOSE_ON_EXEC = 1


def create_memfd(label: str) -> int:
    """A new one's descriptor. This calls the C library, since many conda builds of Python lack `os.memfd_create`."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(label.encode(), _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
