"""Removing the fork server's socket after this process has ended, even of SIGKILL.

multiprocessing removes it only at a normal exit. So a shell waits for the end of a pipe that we hold.
"""

import os
import subprocess
from contextlib import suppress
from functools import cache
from multiprocessing import forkserver

from hopbench.processes.lifeline import close_on_fork

# It goes to the background, so that it is no child for the user's `os.wait` to meet. `rmdir` takes only an
# empty folder.
_SCRIPT = 'exec 3<&0; (read -r _ <&3; rm -f -- "$1"; rmdir -- "${1%/*}") &'


def tidy_after_fork_server() -> None:
    """Call this once the fork server is running."""
    address = getattr(getattr(forkserver, "_forkserver", None), "_forkserver_address", None)
    if isinstance(address, str) and os.path.isabs(address):
        _remove_at_the_end(address, os.getpid())


@cache
def _remove_at_the_end(path: str, _pid: int) -> object:
    """Gives our end of the pipe, which the cache keeps open."""
    reading, writing = os.pipe()
    held = close_on_fork(_End(writing))
    with open(reading, "rb") as end, suppress(OSError):  # with no shell, a socket file may be left
        silent = subprocess.DEVNULL
        command = ["/bin/sh", "-c", _SCRIPT, "hopbench-janitor", path]
        subprocess.run(command, stdin=end, stdout=silent, stderr=silent, cwd="/", start_new_session=True)
    return held


class _End:
    """Not a file object, which the interpreter would close, with a warning, while it is still shutting down."""

    def __init__(self, descriptor: int) -> None:
        self._open = [descriptor]

    def close(self) -> None:
        while self._open:
            os.close(self._open.pop())
