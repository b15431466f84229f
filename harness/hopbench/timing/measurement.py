"""One cell's work inside its child process. Each public method answers one request of `schema.messages`."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from hopbench.backends.base import Feed, has_our_loader, with_time
from hopbench.backends.gpu import Gpu
from hopbench.backends.proof import proof_of
from hopbench.backends.registry import get_backend
from hopbench.oracle.audits import audit_of
from hopbench.oracle.epoch import check_epoch
from hopbench.oracle.statistical_audit import LEADING_SEEDS
from hopbench.oracle.violation import unwaived
from hopbench.schema import messages
from hopbench.schema.cell import ON_DISK
from hopbench.timing import learning
from hopbench.timing.batch_work import Work, work_of
from hopbench.timing.cell_setup import setup_of, spec_on
from hopbench.timing.counting.callgrind import count_epoch
from hopbench.timing.epoch_seeds import Epoch, epoch_seeds
from hopbench.timing.feature_storage import ColdFeatures
from hopbench.timing.labels import Labels
from hopsampler.distributed import process_group_setup
from hopsampler.distributed.process_group_setup import true_on_all_ranks
from hopsampler.graph.graph import Graph
from hopsampler.sampling.batch import Batch, WalkBatch, map_tensors
from hopsampler.sampling.blocks import blocks_of
from hopsampler.sampling.kept_memory import trim_heap
from hopsampler.system.limits import usable_cores

_MOST_VIOLATIONS = 10
# An epoch of this many seconds hides the refilling of the caches, and needs no untimed one before it.
_LONG_EPOCH = 1.0
_WARM_UP_BATCHES_PER_WORKER = 4


class Measurement:
    """`beat` tells the supervisor that a batch has arrived."""

    def __init__(self, beat: Callable[[], None]) -> None:
        self._beat = beat
        self._model_seconds = 0.0  # of this round
        self._last_epoch_seconds = 0.0
        self._store: Any = None

    def import_backend(self, request: messages.ImportBackend) -> messages.BackendLoaded:
        """Imports are not part of the set-up time."""
        import_module("torch")
        self._cell, self._rank = request.cell, request.rank
        self._backend = get_backend(request.backend)
        self._gpu = Gpu(self._backend, self._cell.placement) if self._cell.place.uses_gpu else None
        self._backend.preload(setup_of(self._cell))
        return self._gpu.describe() if self._gpu else messages.BackendLoaded()

    def host_store(self, request: messages.HostStore) -> messages.StoreHosted:
        if self._rank:
            return messages.StoreHosted(None)
        self._store = process_group_setup.host_store(request.host, self._cell.ranks)
        return messages.StoreHosted(self._store.port)

    def join_group(self, request: messages.JoinGroup) -> messages.Done:
        process_group_setup.join(self._rank, self._cell.ranks, self._store or request.store)
        return messages.Done()

    def build_feed(self, request: messages.BuildFeed) -> messages.Elapsed:
        import torch

        cell = self._cell
        if self._gpu:
            self._gpu.device_placement.check(workers=cell.workers, start_method=cell.start_method)
        self._graph = Graph.from_handle(request.graph)
        self._cold_features = ColdFeatures(self._graph) if cell.feature_storage == ON_DISK else None
        torch.set_num_threads(cell.threads)
        self._threads_before = len(sys._current_frames())
        make_feed = self._prepare_feed(request.partition_folder)

        start = time.perf_counter()
        self._feed = make_feed()
        self._wait_for_gpu()
        seconds = time.perf_counter() - start

        # No peak is to include our file of a graph that the backend has copied, or what the copying has freed.
        del make_feed
        self._graph.page_out()
        self._unmap_cold_features()
        trim_heap()
        return messages.Elapsed(seconds)

    def _prepare_feed(self, partition_folder: str | None) -> Callable[[], Feed]:
        """Do our own untimed work. Returns the call that has the backend build its sampler or loader."""
        from hopbench.training_model import Trainer

        cell, graph, spec = self._cell, self._graph, spec_on(self._graph, self._cell)
        if cell.work.any_frontier:
            spec = replace(spec, frontier=self._backend.frontiers[0])
        self._spec = spec
        epoch = epoch_seeds(graph, cell)
        self._choose_this_ranks_seeds(epoch)
        self._audit = audit_of(graph, spec, epoch.seeds)
        self._device = self._gpu.device.where if self._gpu else "cpu"
        self._labels = Labels.load(cell.labels_digest) if cell.labels_digest else None
        classes = self._labels.classes if self._labels else None
        self._trainer = Trainer(graph, spec.num_hops, self._device, classes) if cell.work.trains else None

        # Our loader takes its share of all the seeds, with a key for each batch. Any other is given this rank's
        # seeds, and a random seed of its own.
        self._loader_shards = cell.ranks > 1 and has_our_loader(type(self._backend))
        setup = replace(
            setup_of(cell),
            batch_size=epoch.batch_size,
            parts=partition_folder,
            shard=self._loader_shards,
            seed=cell.seed if self._loader_shards else cell.seed + self._rank,
        )
        if cell.level == "sampler":
            batches, times = zip(
                *(seeds.as_sample_arguments(graph.schema, spec) for seeds in epoch.batches()), strict=True
            )
            return partial(
                self._backend.bare, graph, spec, batches, setup, **with_time(times if spec.temporal else None)
            )
        seeds, seed_time = self._seeds, self._seed_time
        if self._loader_shards:
            seeds, seed_time = epoch.seeds.as_sample_arguments(graph.schema, spec)
        return partial(self._backend.loader, graph, spec, seeds, setup, **with_time(seed_time))

    def _choose_this_ranks_seeds(self, epoch: Epoch) -> None:
        """The batches are dealt out to the ranks in turn."""
        self._batch_size = epoch.batch_size
        self._num_shared_seeds = epoch.shared or LEADING_SEEDS
        places = np.arange(len(epoch.seeds))
        self._seed_places = places[places // epoch.batch_size % self._cell.ranks == self._rank]
        self._seeds, self._seed_time = epoch.seeds.take(self._seed_places).as_sample_arguments(
            self._graph.schema, self._spec
        )

    def _evict_cold_features(self) -> None:
        if self._cold_features:
            self._cold_features.evict()

    def _unmap_cold_features(self) -> None:
        """Before another cell's turn, which could not evict them otherwise."""
        if self._cold_features:
            self._cold_features.unmap_pages()

    def _wait_for_gpu(self) -> None:
        if self._gpu:
            self._gpu.device.finish_all()

    def _model_input(self, feed: Feed, batch: Any) -> learning.ModelInput:
        if feed.to_blocks:
            return feed.to_blocks(batch)
        return blocks_of(replace(feed.to_batch(batch), frontier=self._spec.frontier))

    def _train(self, batch: Any) -> float:
        """One step of the model, and its seconds. Converting the batch for the model is our work, and not timed."""
        assert self._trainer
        inputs = self._model_input(self._feed, batch)
        start = time.perf_counter()
        self._trainer.step(*inputs)
        return time.perf_counter() - start

    def _epoch(self) -> Iterator[Any]:
        """On a GPU, a batch has arrived when the consumer's stream could use it, and an epoch ends when all is idle."""
        number = -1
        for number, batch in enumerate(self._feed.epoch()):
            if number > 2 * self._cell.batches:
                raise RuntimeError(f"an epoch of {self._cell.batches} batches does not end")
            if self._loader_shards and number == -(-len(self._seed_places) // self._batch_size):
                continue  # the batch with no seeds that keeps this rank in step
            if self._gpu:
                self._gpu.device.finish_stream()
            self._beat()
            yield batch
        self._wait_for_gpu()
        if number < 0:
            raise RuntimeError("an epoch gave no batches")

    def _timed_epoch(self) -> list[float]:
        """The seconds that each batch of one epoch took. The loop does nothing but wait for it, or train on it."""
        self._evict_cold_features()
        samples, before = [], time.perf_counter()
        for batch in self._epoch():  # held until the next one arrives, as in a training loop
            now = time.perf_counter()
            samples.append(now - before)
            if self._trainer:
                seconds = self._train(batch)
                self._model_seconds += seconds
                samples[-1] += seconds
                now = time.perf_counter()
            elif self._cell.step_ms:
                time.sleep(self._cell.step_ms / 1e3)
                seconds = time.perf_counter() - now
                self._model_seconds += seconds
                samples[-1] += seconds
                now += seconds
            before = now
        samples[-1] += time.perf_counter() - before  # the wait to hear that the epoch is over
        self._last_epoch_seconds = sum(samples)
        self._unmap_cold_features()
        return samples

    def warm_up(self, _request: messages.WarmUp) -> messages.Elapsed:
        """The first epoch starts the workers and fills the caches. A short one is repeated.

        The audit sees it, since workers that share one random stream are in step only at their first batch.
        """
        self._evict_cold_features()
        true_on_all_ranks(True)
        enough = _WARM_UP_BATCHES_PER_WORKER * max(1, self._cell.workers)
        start, first_batch_seconds, delivered = time.perf_counter(), 0.0, 0
        for delivered, batch in enumerate(self._epoch(), 1):
            first_batch_seconds = first_batch_seconds or time.perf_counter() - start
            if self._trainer:
                self._train(batch)
            if delivered <= enough:
                name = f"batch {delivered - 1} of the first epoch"
                self._audit.add(self._feed.to_batch(batch), name, self._num_shared_seeds, tally=False)
        self._last_epoch_seconds = time.perf_counter() - start - first_batch_seconds
        self._unmap_cold_features()
        while not true_on_all_ranks(delivered >= enough):
            delivered += len(self._timed_epoch())
        return messages.Elapsed(first_batch_seconds)

    def begin_epoch(self, _request: messages.BeginEpoch) -> messages.Done:
        self._begun_epoch = self._epoch()
        next(self._begun_epoch)
        return messages.Done()

    def end_epoch(self, _request: messages.EndEpoch) -> messages.Done:
        deque(self._begun_epoch, maxlen=0)
        self._unmap_cold_features()
        return messages.Done()

    def time_round(self, request: messages.TimeRound) -> messages.RoundTimed:
        """Whole epochs for about the requested time. Ranks start each together, and with nothing prefetched.

        An untimed epoch comes first. Without it, a slow backend's one epoch would meet the caches as its rivals left
        them, while a fast backend would run most of its many epochs on warm ones.
        """
        if true_on_all_ranks(self._last_epoch_seconds < _LONG_EPOCH):
            self._timed_epoch()
        self._model_seconds = 0.0
        true_on_all_ranks(True)
        bytes_sent_before = self._feed.bytes_sent()
        samples = self._timed_epoch()
        end = time.perf_counter() + request.seconds - 1.5 * sum(samples)
        while true_on_all_ranks(time.perf_counter() < end):
            samples += self._timed_epoch()
        return messages.RoundTimed(
            samples=samples,
            waited=sum(samples) - self._model_seconds,
            bytes_sent=self._feed.bytes_sent() - bytes_sent_before,
        )

    def time_floor(self, request: messages.TimeFloor) -> messages.FloorTimed:
        """Time the memory floor of one epoch's batches, in turn with more epochs."""
        from hopbench.timing.memory_floor import MemoryFloor

        cell = self._cell
        if cell.level == "sampler":
            floor = MemoryFloor(self._graph, self._epoch())
        else:
            cores = min(max(1, cell.workers) * cell.threads, max(1, int(usable_cores())))
            floor = MemoryFloor(self._graph, self._epoch(), lambda batch: work_of(batch, self._spec).num_bytes, cores)
        return floor.time_beside(self._timed_epoch, request.rounds)

    def train_model(self, request: messages.TrainModel) -> messages.ModelTrained:
        """Runs of one number get the same initial weights and the same seeds in every cell."""
        from hopbench.training_model import Trainer

        cell, graph, labels = self._cell, self._graph, self._labels
        assert labels
        assert cell.train_steps
        seed = (cell.seed + request.run + 1) % 2**32
        batch_size = min(cell.batch_size, len(labels.train))
        ids = learning.shuffled_epochs(labels.train, batch_size, cell.train_steps, seed)
        setup = replace(setup_of(cell), batch_size=batch_size, seed=seed)
        feed = self._backend.loader(graph, self._spec, {cell.seed_type: ids} if graph.typed else ids, setup)

        def model_input(batch: Any) -> learning.ModelInput:
            self._beat()
            return self._model_input(feed, batch)

        trainer = Trainer(graph, self._spec.num_hops, self._device, labels.classes, seed)
        validation = learning.validation_batch(graph, self._spec, cell.seed_type, labels.validation, self._device)
        try:
            return learning.learn(trainer, feed.epoch, model_input, validation, cell.train_steps)
        finally:
            feed.close()

    def count_epoch(self, _request: messages.CountEpoch) -> messages.EpochCounted:
        """Only the sampler or the loader is counted, and not a model or a pause."""
        return messages.EpochCounted(count_epoch(self._feed.epoch))

    def check_epoch(self, _request: messages.CheckEpoch) -> messages.EpochChecked:
        """Put another epoch of the same feed through the oracle, and say what ran."""
        import torch

        peak_device_bytes = self._gpu.peak_bytes() if self._gpu else None
        works: list[Work] = []
        stray_devices: set[str | None] = set()

        def audited_batches() -> Iterator[Batch]:
            for batch in map(self._feed.to_batch, self._epoch()):
                if self._gpu and isinstance(batch, Batch | WalkBatch):
                    stray_devices.add(self._gpu.stray_device(batch))
                    batch = batch.to("cpu")
                if self._loader_shards and isinstance(
                    batch, Batch | WalkBatch
                ):  # the oracle is told only of this rank's seeds
                    place_in_this_rank = partial(torch.searchsorted, torch.from_numpy(self._seed_places))
                    batch.input_id = map_tensors(batch.input_id, place_in_this_rank)
                self._audit.add(batch, f"batch {len(works)} of a later epoch", self._num_shared_seeds)
                works.append(work_of(batch, self._spec))
                yield batch

        self._feed.reseed()
        violations = check_epoch(
            self._graph,
            self._spec,
            self._seeds,
            audited_batches(),
            self._batch_size,
            shuffle=not self._backend.ordered,
            ordered=self._backend.ordered,
            seed_time=self._seed_time,
            waive=self._backend.waives,
        ) or unwaived(self._audit.violations(), self._backend.waives)
        nodes, edges, num_bytes = np.array(works or [Work(0, 0, 0)], float).T
        return messages.EpochChecked(
            edges_per_batch=float(edges.mean()),
            edges_standard_error=float(edges.std() / max(1, len(edges) - 1) ** 0.5),
            nodes_per_batch=float(nodes.mean()),
            bytes_per_batch=float(num_bytes.mean()),
            batches_checked=len(works),
            num_violations=len(violations),
            violations=[str(violation) for violation in violations[:_MOST_VIOLATIONS]],
            stray_device=min(filter(None, stray_devices), default=None),
            peak_device_bytes=peak_device_bytes,
            threads_started=len(sys._current_frames()) - self._threads_before,
            proof=proof_of(self._backend) | {"torch_threads": torch.get_num_threads()},
        )

    def close_feed(self, _request: messages.CloseFeed) -> messages.Done:
        self._feed.close()
        del self._feed
        self._backend.leave()
        return messages.Done()
