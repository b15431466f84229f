"""While a file is read: saying how far that has come, and refusing it as soon as it promises to be too large."""

import logging
import time
from pathlib import Path

from hopbench.errors import counted
from hopbench.processes.limits import available_memory, require_memory

# At the peak of a build: an edge's ends as read and as stored, its entry in the index, and its place in a sort.
BYTES_AN_EDGE = 32
# A weight or a time: as text, as a number, and as stored.
BYTES_A_VALUE = 24
BYTES_A_NODE = 24
SMALLER = "read a part of it, or use a larger machine"
_QUIET_SECONDS = 1.0
_log = logging.getLogger(__name__)


def tell(text: str) -> None:
    """A passing status, which the next one replaces."""
    _log.info("%s", text, extra={"passing": True})


def require_room(path: Path, nodes: int, edges: int, values: int = 0, more: int = 0) -> None:
    """For the sizes that a file declares. `values` is how many each edge has, and `more` any other bytes."""
    size = BYTES_A_NODE * nodes + (BYTES_AN_EDGE + BYTES_A_VALUE * values) * edges + more
    what = f"{path}, which declares {counted(nodes, 'node')} and {counted(edges, 'edge')},"
    require_memory(size, what, f"check those sizes, {SMALLER}")


class Meter:
    def __init__(self, path: Path, bytes_a_row: int) -> None:
        self._path, self._bytes_a_row = path, bytes_a_row
        self._start, self._room = time.monotonic(), available_memory()

    def reached(self, rows: int, share: float) -> None:
        """`rows` were in this share of the file."""
        expected = round(rows / share) if share else rows
        if (size := expected * self._bytes_a_row) > self._room:
            require_memory(size, f"{self._path}, with about {counted(expected, 'row')},", SMALLER)
        if time.monotonic() > self._start + _QUIET_SECONDS:
            tell(f"reading {self._path.name}: {share:.0%}, {counted(rows, 'row')}")
