"""The memory floor: a prefetched read of exactly the neighbor ids that a sampler reads, and nothing else.

A loader's floor adds a plain copy of as many bytes as its batches have, and is shared among as many cores as it uses.
"""

import time
from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np

from hopbench.schema.messages import FloorTimed
from hopkernels.cpu.memory_floor import read_neighbors
from hopkernels.cpu.thread_pool import ThreadPool
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph
from hopsampler.graph.index import IndexTypes
from hopsampler.sampling.batch import Batch
from hopsampler.system.limits import require_memory


class MemoryFloor:
    """The floor of these batches, in the memory layout that makes it lowest.

    The ids are packed on their own, with no edge ids between them, in memory that may use huge pages.
    `bytes_of` gives the bytes to copy for a batch.
    """

    def __init__(
        self, graph: Graph, batches: Iterable[Batch], bytes_of: Callable[[Batch], int] = lambda batch: 0, cores: int = 1
    ) -> None:
        in_edges, starts = graph.index()[1], graph.schema.edge_starts
        require_memory(24 * len(in_edges), "timing the floor", "leave --floor out")
        self._neighbors = np.ascontiguousarray(in_edges["source"])
        position_of = np.empty(len(in_edges), IndexTypes.of(graph.schema).offset)
        for start, end in pairwise(starts):
            position_of[start:end][in_edges["edge"][start:end]] = np.arange(start, end)
        self._positions: list[Array] = []
        self._num_bytes: list[int] = []
        for batch in batches:
            self._num_bytes.append(bytes_of(batch))
            by_type = batch.edge.values() if graph.typed else [batch.edge]
            positions = [position_of[start + ids.numpy()] for start, ids in zip(starts, by_type, strict=False)]
            self._positions.append(np.concatenate(positions))
        require_memory(2 * cores * max(self._num_bytes), "timing the floor", "leave --floor out")
        self._outs = np.empty((cores, max(map(len, self._positions))), self._neighbors.dtype)
        self._copy_buffers = np.ones((cores, 2, max(self._num_bytes)), np.uint8)  # a source and a target for each core
        self._thread_pool = ThreadPool(cores - 1)

    def read(self, batch: int, core: int = 0) -> Array:
        """The sources of one batch's edges. They last until that core's next call."""
        positions = self._positions[batch]
        read_neighbors(self._neighbors, positions, self._outs[core])
        return self._outs[core, : len(positions)]

    def _run_share(self, core: int) -> None:
        for batch in range(core, len(self._positions), len(self._outs)):
            self.read(batch, core)
            if num_bytes := self._num_bytes[batch]:
                source, target = self._copy_buffers[core, :, :num_bytes]
                np.copyto(target, source)

    def time_beside(self, epoch: Callable[[], list[float]], rounds: int) -> FloorTimed:
        """The seconds per batch of the floor and of `epoch`, which take turns."""
        floors, epochs = [], []
        for _ in range(1 + rounds):  # the first only warms up
            start = time.perf_counter()
            self._thread_pool.for_each(self._run_share, range(len(self._outs)))
            floors.append((time.perf_counter() - start) / len(self._positions))
            epochs.append(float(np.mean(epoch())))
        return FloorTimed(floor_rounds=floors[1:], rounds_beside_floor=epochs[1:])
