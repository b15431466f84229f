"""Making a child die with this process, however this process ends.

The child holds the reading end of a pipe that is never written to. The kernel is told to send it
SIGKILL when the writing end closes. That needs nothing of the child, so it also reaches one that is
stopped or stuck in C. PR_SET_PDEATHSIG would not do: it follows the parent's thread, and under
forkserver the parent is not us.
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
def _private() -> WeakSet[Closable]:
    resources: WeakSet[Closable] = WeakSet()

    def close_all() -> None:
        for resource in list(resources):
            resource.close()

    os.register_at_fork(after_in_child=close_all)
    return resources


def close_on_fork(resource: Resource) -> Resource:
    """Have forked children close their copy of a file or socket, so that they do not keep it open."""
    _private().add(resource)
    return resource


class Lifeline:
    """Give `child_end` to the child, then call `tie`."""

    def __init__(self) -> None:
        reading, writing = os.pipe()
        self._reading = close_on_fork(os.fdopen(reading, "rb", 0))
        self._writing = close_on_fork(os.fdopen(writing, "wb", 0))

    @property
    def child_end(self) -> int:
        return self._reading.fileno()

    def tie(self, owner: int) -> None:
        """From now on, kill `owner` when this closes: a pid, or minus a process group's id."""
        fcntl.fcntl(self._reading, fcntl.F_SETOWN, owner)
        fcntl.fcntl(self._reading, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(self._reading, fcntl.F_SETFL, os.O_ASYNC)
        self._reading.close()

    def close(self) -> None:
        self._writing.close()
        self._reading.close()
