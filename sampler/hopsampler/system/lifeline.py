"""Making a child process die with this process, however this process ends.

The child holds the read end of a pipe that is never written to, and the kernel is told to send it SIGKILL when the
write end closes. That needs no cooperation from the child, so it also works on one that is stopped or stuck in C code.
PR_SET_PDEATHSIG is not enough: it fires when the parent's *thread* ends, and under forkserver the child's parent is
the fork server instead of this process.
"""

import fcntl
import os
import signal
from functools import cache
from typing import Protocol, TypeVar
from weakref import WeakSet


class Closable(Protocol):
    def close(self) -> None: ...


Resource = TypeVar("Resource", bound=Closable)


@cache
def _closed_on_fork() -> WeakSet[Closable]:
    """The resources that forked children close. The fork hook is registered on first use."""
    resources: WeakSet[Closable] = WeakSet()

    def close_all() -> None:
        for resource in list(resources):
            resource.close()

    os.register_at_fork(after_in_child=close_all)
    return resources


def close_on_fork(resource: Resource) -> Resource:
    """Make forked children close their copy of a file or socket, so that they do not keep it open."""
    _closed_on_fork().add(resource)
    return resource


class Lifeline:
    """Pass the descriptor `child_end` to the child when starting it, and then call `tie`."""

    def __init__(self) -> None:
        read_descriptor, write_descriptor = os.pipe()
        self._read_end = close_on_fork(os.fdopen(read_descriptor, "rb", buffering=0))
        self._write_end = close_on_fork(os.fdopen(write_descriptor, "wb", buffering=0))

    @property
    def child_end(self) -> int:
        return self._read_end.fileno()

    def tie(self, owner: int) -> None:
        """From now on, kill `owner` when this lifeline closes. `owner` is a pid, or a negated process group id."""
        fcntl.fcntl(self._read_end, fcntl.F_SETOWN, owner)
        fcntl.fcntl(self._read_end, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(self._read_end, fcntl.F_SETFL, os.O_ASYNC)
        self._read_end.close()

    def close(self) -> None:
        self._write_end.close()
        self._read_end.close()
