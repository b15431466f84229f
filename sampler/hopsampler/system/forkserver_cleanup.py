"""Removing the fork server's socket after this process has exited, even if it was killed with SIGKILL.

multiprocessing removes the socket only at a normal exit. So a shell process reads from a pipe that this process holds
open, and removes the socket when the pipe closes.
"""

import os
import subprocess
from contextlib import suppress
from functools import cache
from multiprocessing import forkserver

from hopsampler.system.lifeline import close_on_fork

# The shell moves to the background, so that it is not a child for the user's `os.wait` to find. `rmdir` removes the
# socket's folder only if that is empty.
_SCRIPT = 'exec 3<&0; (read -r _ <&3; rm -f -- "$1"; rmdir -- "${1%/*}") &'


def remove_forkserver_socket_at_exit() -> None:
    """Arrange for the socket to be removed. Call this once the fork server is running."""
    address = getattr(getattr(forkserver, "_forkserver", None), "_forkserver_address", None)
    if isinstance(address, str) and os.path.isabs(address):
        _start_cleanup_shell(address, os.getpid())


@cache
def _start_cleanup_shell(socket_path: str, _pid: int) -> object:
    """Start one shell per socket and process. Returns the pipe's write end, which the cache keeps open."""
    read_descriptor, write_descriptor = os.pipe()
    write_end = close_on_fork(_Descriptor(write_descriptor))
    with open(read_descriptor, "rb") as read_end, suppress(OSError):  # without a shell, the socket may be left behind
        subprocess.run(
            ["/bin/sh", "-c", _SCRIPT, "hopbench-janitor", socket_path],
            stdin=read_end,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
    return write_end


class _Descriptor:
    """A bare file descriptor. The interpreter would close a file object, with a warning, before it has shut down."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor: int | None = descriptor

    def close(self) -> None:
        descriptor = self._descriptor
        self._descriptor = None
        if descriptor is not None:
            os.close(descriptor)
