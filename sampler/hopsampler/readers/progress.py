"""Reports progress while a file is read, and rejects the file as soon as it is clear that it will not fit in memory."""

import logging
import time
from pathlib import Path

from hopsampler.errors import counted
from hopsampler.system.limits import available_memory, require_memory

# Peak memory while a graph is built: an edge's endpoints as read and as stored, its index entry, and its sort position.
BYTES_PER_EDGE = 32
# A weight or a time: as text, as a number, and as stored.
BYTES_PER_VALUE = 24
BYTES_PER_NODE = 24
OUT_OF_MEMORY_FIX = "read a subset of the data, or use a machine with more memory"
# A read that takes less time than this reports no progress.
_QUIET_SECONDS = 1.0
_log = logging.getLogger("hopbench")


def report_status(text: str) -> None:
    """Log a transient status line, which the next one replaces."""
    _log.info("%s", text, extra={"passing": True})


def require_graph_memory(
    path: Path, num_nodes: int, num_edges: int, values_per_edge: int = 0, extra_bytes: int = 0
) -> None:
    """Check that a graph of the size that a file declares fits in memory, before anything is allocated for it."""
    bytes_per_edge = BYTES_PER_EDGE + BYTES_PER_VALUE * values_per_edge
    total_bytes = BYTES_PER_NODE * num_nodes + bytes_per_edge * num_edges + extra_bytes
    description = f"{path}, which declares {counted(num_nodes, 'node')} and {counted(num_edges, 'edge')},"
    require_memory(total_bytes, description, f"check those sizes, {OUT_OF_MEMORY_FIX}")


class ProgressMeter:
    """Tracks the reading of one file, and extrapolates the memory that all its rows will need."""

    def __init__(self, path: Path, bytes_per_row: int) -> None:
        self._path = path
        self._bytes_per_row = bytes_per_row
        self._start_time = time.monotonic()
        self._available_bytes = available_memory()

    def update(self, rows_read: int, fraction_read: float) -> None:
        expected_rows = round(rows_read / fraction_read) if fraction_read else rows_read
        expected_bytes = expected_rows * self._bytes_per_row
        if expected_bytes > self._available_bytes:
            description = f"{self._path}, with about {counted(expected_rows, 'row')},"
            require_memory(expected_bytes, description, OUT_OF_MEMORY_FIX)
        if time.monotonic() > self._start_time + _QUIET_SECONDS:
            report_status(f"reading {self._path.name}: {fraction_read:.0%}, {counted(rows_read, 'row')}")
