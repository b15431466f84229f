"""Saves a loader's graph, its settings and a sample of its batches, from inside the script's process."""

import time
import warnings
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from hopbench.live import arrays_file
from hopbench.live.base import LiveLoader
from hopbench.live.frameworks import read_loader
from hopbench.live.stream_probe import probing_workers
from hopsampler.graph.arrays import as_values
from hopsampler.graph.raw_graph import RawGraph

# The first batches of the first epochs are always saved, and those epochs' workers are probed.
_FIRST_EPOCHS, _FIRST_BATCHES = 2, 4
# Other batches are saved while that has taken less than this share of the loader's loops plus these seconds.
_TIME_SHARE, _FREE_SECONDS = 0.015, 0.05
_MAX_BATCHES, _MAX_BYTES, _MAX_SECONDS = 256, 1 << 27, 2.0


class Capture:
    """It lives as long as the process, so it holds nothing of the loader."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)
        self._fingerprint: object = None
        self.loop_seconds = 0.0
        self._seconds = 0.0
        self._num_batches = self._num_bytes = 0

    @property
    def is_full(self) -> bool:
        return self._num_batches >= _MAX_BATCHES or self._num_bytes >= _MAX_BYTES or self._seconds >= _MAX_SECONDS

    @property
    def has_time(self) -> bool:
        return self._seconds < _TIME_SHARE * self.loop_seconds + _FREE_SECONDS

    def begin_epoch(self, loader: Any, epoch: int) -> "EpochCapture | None":
        if epoch >= _FIRST_EPOCHS and self.is_full:
            return None
        start = time.perf_counter()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the script's output must not change
            live = read_loader(loader)
            if self._fingerprint is None:
                self._fingerprint = live.fingerprint()
                graph_name = _save_graph(live.raw_graph_on_cpu(), self.folder.parent)
                arrays_file.write(self.folder / "settings.pickle", (live.settings, graph_name))
            else:
                self._seconds += time.perf_counter() - start
        return EpochCapture(self, live, epoch) if self.is_unchanged(live) else None

    def is_unchanged(self, live: LiveLoader) -> bool:
        return live.fingerprint() == self._fingerprint

    def save(self, live: LiveLoader, epoch: int, number: int, result: Any) -> None:
        start = time.perf_counter()
        path = self.folder / f"batch-{epoch}-{number}.pickle"
        arrays_file.write(path, live.inspect(result))
        self._num_batches += 1
        self._num_bytes += path.stat().st_size
        self._seconds += time.perf_counter() - start


class EpochCapture:
    def __init__(self, capture: Capture, live: LiveLoader, epoch: int) -> None:
        self._capture, self._live, self._epoch = capture, live, epoch
        self._num_seen = 0
        self._last_seen = time.perf_counter()
        self._probing = ExitStack()
        if epoch < _FIRST_EPOCHS:
            self._probing.enter_context(probing_workers(live, capture.folder, epoch))

    def see(self, result: Any) -> bool:
        """Returns whether later batches of this epoch are of interest."""
        self.close()  # the workers have started
        capture, number = self._capture, self._num_seen
        self._num_seen += 1
        now = time.perf_counter()
        capture.loop_seconds += now - self._last_seen
        self._last_seen = now
        is_first = self._epoch < _FIRST_EPOCHS and number < _FIRST_BATCHES
        if is_first or (capture.has_time and not capture.is_full):
            if not capture.is_unchanged(self._live):
                return False
            capture.save(self._live, self._epoch, number, result)
        return is_first or not capture.is_full

    def close(self) -> None:
        self._probing.close()


def _save_graph(graph: RawGraph, folder: Path) -> str:
    """Loaders of one graph share a file. Returns its name."""
    arrays = [ids for pair in graph.edges.values() for ids in pair]
    for name in ("weight", "time", "node_time"):
        arrays += [values for values in graph.attributes.get(name, {}).values() if values is not None]
    checksum = zlib.crc32(repr((graph.num_nodes, list(graph.edges), [len(array) for array in arrays])).encode())
    for array in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(as_values(array, "the graph")).view(np.uint8).data, checksum)
    path = folder / f"graph-{checksum:08x}.pickle"
    if not path.exists():
        arrays_file.write(path, graph)
    return path.name
