"""Reads hopbench's own `Loader`."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from hopbench.live.base import LiveLoader, LoaderSettings, NotJudgedError, structure_of
from hopbench.oracle.attributes import check_attributes
from hopbench.oracle.parsed_batch import ParsedBatch
from hopbench.oracle.violation import Violation
from hopsampler.graph.partitions.partitioned_graph import PartitionedGraph
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.sampling.algorithms import WALK
from hopsampler.sampling.batch import Batch
from hopsampler.sampling.spec import WHOLE


class NativeLoader(LiveLoader):
    def __init__(self, loader: Any) -> None:
        super().__init__(loader)
        graph, spec, schedule = loader.sampler.graph, loader.sampler.spec, loader._schedule
        if isinstance(graph, PartitionedGraph):
            raise NotJudgedError("no rank has the whole graph")
        if spec.subgraph == WHOLE:
            raise NotJudgedError("it batches whole graphs, and samples nothing")
        if spec.algorithm == WALK:
            raise NotJudgedError("it draws walks, which check_epoch can judge")
        seeds, seed_time = schedule.seeds.as_sample_arguments(graph.schema, spec)
        is_alone = schedule.group.size == 1
        workers = loader._runner.worker_options
        self.settings = LoaderSettings(
            framework="hopbench",
            spec=replace(spec, features=False),
            seeds=seeds,
            seed_time=seed_time,
            batch_size=schedule.batch_size if is_alone else None,
            shuffle=schedule.shuffle,
            drop_last=schedule.drop_last,
            keeps_order=is_alone and not schedule.shuffle,
            has_all_seeds=is_alone,
            workers=workers.num_workers,
            start_method=workers.start_method if workers.num_workers else None,
            has_transform=bool(loader._transform or loader._runner.job.transform),
        )

    def raw_graph(self) -> RawGraph:
        return structure_of(self.loader.sampler.graph)

    def read(self, result: Any) -> Batch:
        if not isinstance(result, Batch):
            raise TypeError(f"it is a {type(result).__name__}, and not a Batch")
        return replace(result, x=None, node_attrs=None, edge_attrs=None)

    def feature_violations(self, result: Any, batch: Batch) -> list[Violation]:
        """A graph never changes, so every row can be compared."""
        sampler = self.loader.sampler
        parsed = ParsedBatch.parse(sampler.graph, sampler.spec, self.loader._schedule.seeds, result)
        return list(check_attributes(parsed))

    @contextmanager
    def without_transform(self) -> Iterator[Any]:
        """A copy, so the loader also keeps its position."""
        with copy.copy(self.loader) as loader:
            loader._transform = None
            loader._runner.job = replace(loader._runner.job, transform=None)
            loader._progress.move_to(loader._progress.next_start._replace(batch=0))
            self.settings.has_transform = False
            yield loader
