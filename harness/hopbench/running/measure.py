"""One cell's work, inside its child. Each method answers one request of the parent's."""

import platform
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hopbench.backends.registry import get_backend
from hopbench.checks.epoch import check_epoch
from hopbench.errors import InputError
from hopbench.graphs.graph import Graph
from hopbench.processes.channel import Message
from hopbench.running.cell import Cell
from hopbench.sampling.batch import Batch
from hopbench.sampling.seeds import dead_end

_MOST_VIOLATIONS = 10


class Measurement:
    """`beat` tells the supervisor that a batch has arrived."""

    def __init__(self, beat: Callable[[], None]) -> None:
        self._beat = beat

    def set_up(self, backend: str, cell: Message, graph: list[Any]) -> Message:
        """Build the sampler or the loader. Imports are not part of the set-up time."""
        import torch

        self._cell, self._graph = Cell.from_json(cell), Graph.from_handle(graph)
        self._backend = get_backend(backend)
        torch.set_num_threads(self._cell.threads)
        self._threads_before = threading.active_count()
        self._build()
        return {"setup_seconds": self._setup_seconds}

    def _build(self) -> None:
        cell, graph = self._cell, self._graph
        if reason := dead_end(graph.schema, cell.seed_type):
            raise InputError(f"{reason}, or choose another --seed-type")
        ids = np.random.RandomState(cell.seed).permutation(graph.schema.num_nodes[cell.seed_type])
        ids = ids[: min(len(ids), cell.batches * cell.batch_size)].copy()
        if not len(ids):
            raise InputError("there are no nodes to take seeds from: choose another graph or --seed-type")
        size = min(cell.batch_size, len(ids))
        self._seeds, *batches = (
            {cell.seed_type: part} if graph.typed else part
            for part in (ids, *np.split(ids, range(size, len(ids), size)))
        )
        self._num_batches = len(batches)
        start = time.perf_counter()
        if cell.level == "sampler":
            self._feed = self._backend.bare(graph, cell.spec, batches, cell.threads)
        else:
            self._feed = self._backend.loader(graph, cell.spec, self._seeds, cell.setup)
        self._setup_seconds = time.perf_counter() - start

    def _epoch(self) -> Iterator[Any]:
        for number, batch in enumerate(self._feed.epochs):
            if number > 2 * self._num_batches:
                raise RuntimeError(f"an epoch of {self._num_batches} batches does not end")
            self._beat()
            yield batch

    def _waits(self) -> list[float]:
        """The seconds that each batch of one epoch took to arrive. The loop does nothing else."""
        waits, before = [], time.perf_counter()
        for _batch in self._epoch():  # held until the next one arrives, as in a training loop
            now = time.perf_counter()
            waits.append(now - before)
            before = now
        if not waits:
            raise RuntimeError("an epoch gave no batches")
        return waits

    def warm_up(self) -> Message:
        """The first epoch, which starts the workers and fills the caches. A short one is repeated."""
        waits = self._waits()
        while len(waits) < 4 * max(1, self._cell.workers):
            waits += self._waits()
        return {"first_batch_seconds": waits[0]}

    def time(self, seconds: float) -> Message:
        """Whole epochs for about `seconds`. Each starts with nothing prefetched, so a pause flatters none."""
        waits = self._waits()
        epoch = sum(waits)
        end = time.perf_counter() + seconds - 1.5 * epoch
        while time.perf_counter() < end:
            waits += self._waits()
        return {"samples": waits}

    def check(self) -> Message:
        """Put another epoch of the same feed through the oracle, and say what ran."""
        import torch

        cell, edges = self._cell, []

        def counted() -> Iterator[Batch]:
            for batch in map(self._feed.to_batch, self._epoch()):
                edges.append(_count_edges(batch))
                yield batch

        self._feed.rewind()
        ordered = self._backend.ordered
        violations = check_epoch(self._graph, cell.spec, self._seeds, counted(), cell.batch_size, ordered=ordered)
        proof = self._backend.proof()
        versions = {"python": platform.python_version(), "numpy": np.__version__, "torch": str(torch.__version__)}
        return {
            "edges_per_batch": sum(edges) / max(1, len(edges)),
            "batches_checked": len(edges),
            "num_violations": len(violations),
            "violations": [str(violation) for violation in violations[:_MOST_VIOLATIONS]],
            "proof": {
                **proof,
                "versions": versions | proof.get("versions", {}),
                "torch_threads": torch.get_num_threads(),
                "python_threads_started": threading.active_count() - self._threads_before,
            },
        }

    def close(self) -> Message:
        self._feed.close()
        del self._feed
        return {}


def _count_edges(batch: Batch) -> int:
    """A malformed batch counts as none: the oracle reports it."""
    edge: Any = getattr(batch, "edge", None)
    return sum(len(ids) for ids in (edge.values() if isinstance(edge, dict) else [edge]) if np.ndim(ids) == 1)
