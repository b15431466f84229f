"""The memory floor: a prefetched read of the very neighbour ids that a sampler reads, and nothing else."""

import time
from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np

from hopbench.graphs.arrays import Array
from hopbench.graphs.graph import Graph
from hopbench.graphs.index import IndexTypes
from hopbench.processes.limits import require_memory
from hopbench.sampling.batch import Batch
from hopkernels.cpu.floor import read_neighbours


class Floor:
    """The floor of these batches, in the form kindest to it.

    The ids are packed on their own, with no edge ids between them, in memory that may use huge pages.
    """

    def __init__(self, graph: Graph, batches: Iterable[Batch]) -> None:
        in_edges, starts = graph.index()[1], graph.schema.edge_starts
        require_memory(24 * len(in_edges), "timing the floor", "leave --floor out")
        self._neighbours = np.ascontiguousarray(in_edges["source"])
        position_of = np.empty(len(in_edges), IndexTypes.of(graph.schema).offset)
        for start, end in pairwise(starts):
            position_of[start:end][in_edges["edge"][start:end]] = np.arange(start, end)
        self._positions: list[Array] = []
        for batch in batches:
            by_type = batch.edge.values() if graph.typed else [batch.edge]
            own = [position_of[start + ids.numpy()] for start, ids in zip(starts, by_type, strict=False)]
            self._positions.append(np.concatenate(own))
        self._out = np.empty(max(map(len, self._positions)), self._neighbours.dtype)

    def read(self, batch: int) -> Array:
        """The sources of one batch's edges. They last until the next call."""
        read_neighbours(self._neighbours, positions := self._positions[batch], self._out)
        return self._out[: len(positions)]

    def beside(self, epoch: Callable[[], list[float]], rounds: int) -> dict[str, list[float]]:
        """The seconds a batch of the floor and of `epoch`, which take turns."""
        floors, others = [], []
        for _ in range(1 + rounds):  # the first only warms up
            start = time.perf_counter()
            for batch in range(len(self._positions)):
                self.read(batch)
            floors.append((time.perf_counter() - start) / len(self._positions))
            others.append(float(np.mean(epoch())))
        return {"floor_rounds": floors[1:], "rounds_beside_floor": others[1:]}
