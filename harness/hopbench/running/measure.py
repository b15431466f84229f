"""One cell's work, inside its child. Each method answers one request of the parent's."""

import ctypes
import platform
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from hopbench.backends.base import Backend, has_our_loader, with_time
from hopbench.backends.registry import get_backend
from hopbench.checks.audit import LEADING, Audit
from hopbench.checks.epoch import check_epoch
from hopbench.graphs.graph import Graph
from hopbench.processes.channel import Message
from hopbench.ranks import joining
from hopbench.ranks.joining import all_say
from hopbench.running.cell import Cell
from hopbench.running.gpu import Gpu
from hopbench.running.seeds import epoch_seeds
from hopbench.sampling.batch import Batch, each_movable
from hopbench.sampling.blocks import blocks_of
from hopbench.sampling.placement import STARTED
from hopbench.sampling.site import cuda_state

_MOST_VIOLATIONS = 10
# An epoch of this many seconds hides the refilling of the caches, and needs no lead-in.
_LONG_EPOCH = 1.0


class Measurement:
    """`beat` tells the supervisor that a batch has arrived."""

    def __init__(self, beat: Callable[[], None]) -> None:
        self._beat = beat
        self._trained = 0.0  # the seconds of this round that went to the model
        self._epoch_seconds = 0.0  # of the latest

    def import_backend(self, backend: str, cell: Message, rank: int = 0) -> Message:
        """Imports are not part of the set-up time."""
        import_module("torch")
        self._cell, self._backend = Cell.from_json(cell), get_backend(backend)
        self._rank, self._store = rank, None
        self._gpu = Gpu(self._backend, self._cell.placement) if self._cell.setup.place.uses_gpu else None
        self._backend.preload(self._cell.setup)
        return self._gpu.describe() if self._gpu else {}

    def host(self, host: str) -> Message:
        """Rank 0 starts the store through which ranks on several machines find each other."""
        if self._rank:
            return {}
        self._store = (store := joining.host_store(host, self._cell.ranks))
        return {"port": store.port}

    def join(self, place: Any) -> Message:
        joining.join(self._rank, self._cell.ranks, self._store or place)
        return {}

    def set_up(self, graph: list[Any], parts: str | None = None) -> Message:
        """Build the sampler or the loader."""
        import torch

        if self._gpu:
            self._gpu.site.check(workers=self._cell.workers, start_method=self._cell.start_method)
        self._graph = Graph.from_handle(graph)
        torch.set_num_threads(self._cell.threads)
        self._threads_before = threading.active_count()
        seconds = self._build(parts)
        # No peak is to hold our file of a graph that the backend has copied, or what the copying has freed.
        self._graph.page_out()
        with suppress(AttributeError):  # only glibc has it
            ctypes.CDLL(None).malloc_trim(0)
        return {"setup_seconds": seconds}

    def _build(self, parts: str | None) -> float:
        """Make the feed, and give the seconds that the backend took over it."""
        from hopbench.training import Trainer

        cell, graph = self._cell, self._graph
        self._spec = replace(cell.spec, frontier=self._backend.frontiers[0]) if cell.work.any_frontier else cell.spec
        epoch, spec = epoch_seeds(graph, cell), self._spec
        self._batch_size, self._leading = epoch.batch_size, epoch.shared or LEADING
        places = np.arange(len(epoch.seeds))
        self._places = places[places // epoch.batch_size % cell.ranks == self._rank]  # of this rank's seeds
        self._seeds, self._seed_time = epoch.seeds.take(self._places).as_given(graph.schema, spec)
        batches, times = zip(*(own.as_given(graph.schema, spec) for own in epoch.batches()), strict=True)
        self._audit, setup = Audit(graph, spec, epoch.seeds), replace(cell.setup, batch_size=self._batch_size)
        self._shards = cell.ranks > 1 and has_our_loader(type(self._backend))
        # Ours takes its share, with a key for each batch. Others get theirs, and a random stream of their own.
        setup = replace(setup, parts=parts, shard=self._shards, seed=cell.seed + self._rank * (not self._shards))
        seeds, seed_time = epoch.seeds.as_given(graph.schema, spec) if self._shards else (self._seeds, self._seed_time)
        where = self._gpu.device.where if self._gpu else "cpu"
        self._trainer = Trainer(graph, spec.num_hops, where) if cell.work.trains else None
        start = time.perf_counter()
        if cell.level == "sampler":
            self._feed = self._backend.bare(graph, spec, batches, setup, **with_time(times if spec.temporal else None))
        else:
            self._feed = self._backend.loader(graph, spec, seeds, setup, **with_time(seed_time))
        self._finish_all()
        return time.perf_counter() - start

    def _finish_all(self) -> None:
        if self._gpu:
            self._gpu.device.finish_all()

    def _train(self, batch: Any) -> float:
        """One step of the model, and its seconds. Putting a batch in the model's terms is our work, and not timed."""
        assert self._trainer
        if self._feed.to_blocks:
            inputs = self._feed.to_blocks(batch)
        else:
            inputs = blocks_of(replace(self._feed.to_batch(batch), frontier=self._spec.frontier))
        start = time.perf_counter()
        self._trainer.step(*inputs)
        return time.perf_counter() - start

    def _epoch(self) -> Iterator[Any]:
        """On a GPU, a batch has come when the consumer's stream could use it, and an epoch ends when all is idle."""
        number = -1
        for number, batch in enumerate(self._feed.epoch()):
            if number > 2 * self._cell.batches:
                raise RuntimeError(f"an epoch of {self._cell.batches} batches does not end")
            if self._shards and number == -(-len(self._places) // self._batch_size):
                continue  # the batch with no seeds that keeps this rank in step
            if self._gpu:
                self._gpu.device.finish_stream()
            self._beat()
            yield batch
        self._finish_all()
        if number < 0:
            raise RuntimeError("an epoch gave no batches")

    def _timed_epoch(self) -> list[float]:
        """The seconds that each batch of one epoch took. The loop does nothing but wait for it, or train on it."""
        taken, before = [], time.perf_counter()
        for batch in self._epoch():  # held until the next one arrives, as in a training loop
            now = time.perf_counter()
            taken.append(now - before)
            if self._trainer:
                self._trained += (seconds := self._train(batch))
                taken[-1] += seconds
                now = time.perf_counter()
            elif self._cell.step_ms:
                time.sleep(self._cell.step_ms / 1e3)
                self._trained += (seconds := time.perf_counter() - now)
                taken[-1] += seconds
                now += seconds
            before = now
        taken[-1] += time.perf_counter() - before  # the wait to hear that the epoch is over
        self._epoch_seconds = sum(taken)
        return taken

    def warm_up(self) -> Message:
        """The first epoch, which starts the workers and fills the caches. A short one is repeated.

        The audit sees it, since workers with one stream are in step only at their first batch.
        """
        all_say(True)
        start, first, delivered = time.perf_counter(), None, 0
        for delivered, batch in enumerate(self._epoch(), 1):
            first = first or time.perf_counter() - start
            if self._trainer:
                self._train(batch)
            if delivered <= 4 * max(1, self._cell.workers):
                name = f"batch {delivered - 1} of the first epoch"
                self._audit.see(self._feed.to_batch(batch), name, self._leading, tally=False)
        self._epoch_seconds = time.perf_counter() - start - (first or 0)
        while not all_say(delivered >= 4 * max(1, self._cell.workers)):
            delivered += len(self._timed_epoch())
        return {"first_batch_seconds": first}

    def begin_epoch(self) -> Message:
        """Stop at an epoch's first batch, where even workers that last only an epoch can be seen."""
        self._begun = self._epoch()
        next(self._begun)
        return {}

    def end_epoch(self) -> Message:
        deque(self._begun, maxlen=0)
        return {}

    def time(self, seconds: float) -> Message:
        """Whole epochs for about `seconds`, which ranks start together. None starts with anything prefetched.

        An untimed one leads in. Without it, a slow backend's one epoch would meet the caches as its rivals left
        them, and a fast one would run most of its many on warm ones.
        """
        if all_say(self._epoch_seconds < _LONG_EPOCH):
            self._timed_epoch()
        self._trained = 0.0
        all_say(True)
        sent, samples = self._feed.bytes_sent(), self._timed_epoch()
        end = time.perf_counter() + seconds - 1.5 * sum(samples)
        while all_say(time.perf_counter() < end):
            samples += self._timed_epoch()
        return {
            "samples": samples,
            "waited": sum(samples) - self._trained,
            "bytes_sent": self._feed.bytes_sent() - sent,
        }

    def floor(self, rounds: int) -> Message:
        """Time the memory floor of one epoch's batches, in turn with more epochs."""
        from hopbench.running.floor import Floor

        return Floor(self._graph, self._epoch()).beside(self._timed_epoch, rounds)

    def check(self) -> Message:
        """Put another epoch of the same feed through the oracle, and say what ran."""
        import torch

        edges: list[int] = []
        strays: set[str | None] = set()
        of_gpu = {"peak_device_bytes": self._gpu.peak_bytes()} if self._gpu else {}

        def audited() -> Iterator[Batch]:
            for batch in map(self._feed.to_batch, self._epoch()):
                if self._gpu and isinstance(batch, Batch):
                    strays.add(self._gpu.misplaced(batch))
                    batch = batch.to("cpu")
                if self._shards and isinstance(batch, Batch):  # the oracle is told only of this rank's seeds
                    batch.input_id = each_movable(
                        batch.input_id, partial(torch.searchsorted, torch.from_numpy(self._places))
                    )
                self._audit.see(batch, f"batch {len(edges)} of a later epoch", self._leading)
                edges.append(_count_edges(batch))
                yield batch

        self._feed.reseed()
        ordered = self._backend.ordered
        violations = check_epoch(
            *(self._graph, self._spec, self._seeds, audited(), self._batch_size),
            shuffle=not ordered,
            ordered=ordered,
            seed_time=self._seed_time,
        ) or list(self._audit.violations())
        return {
            **of_gpu,
            "stray_device": min(filter(None, strays), default=None),
            "edges_per_batch": sum(edges) / max(1, len(edges)),
            "batches_checked": len(edges),
            "num_violations": len(violations),
            "violations": [str(violation) for violation in violations[:_MOST_VIOLATIONS]],
            "proof": {
                **observed(self._backend),
                "torch_threads": torch.get_num_threads(),
                "python_threads_started": threading.active_count() - self._threads_before,
            },
        }

    def close(self) -> Message:
        self._feed.close()
        del self._feed
        self._backend.leave()
        return {}


def observed(backend: Backend) -> Message:
    """A backend's own proof of what ran, with the versions that all share."""
    import torch

    proof = backend.proof()
    versions = {"python": platform.python_version(), "numpy": np.__version__, "torch": str(torch.__version__)}
    versions |= {"cuda": torch.version.cuda} if cuda_state() == STARTED and torch.version.cuda else {}
    return {**proof, "versions": versions | proof.get("versions", {})}


def _count_edges(batch: Batch) -> int:
    """A malformed batch counts as none: the oracle reports it."""
    edge: Any = getattr(batch, "edge", None)
    return sum(len(ids) for ids in (edge.values() if isinstance(edge, dict) else [edge]) if np.ndim(ids) == 1)
