"""Creating memfds: files that live in memory, have no name, and do not count against the size of /dev/shm."""

import ctypes
import os

_CLOSE_ON_EXEC = 1


def create_memfd(label: str) -> int:
    """The descriptor of a new memfd. This calls libc, because many conda builds of Python lack `os.memfd_create`."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(label.encode(), _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
