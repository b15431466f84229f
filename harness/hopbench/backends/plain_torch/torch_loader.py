"""hopbench's sampler behind a plain torch `DataLoader`, as people write one by hand.

Comparing it with the native backend and the peers shows which costs and failures come from torch's loader itself.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hopbench.backends.base import Backend, Feed, Setup
from hopbench.backends.common.torch_workers import STREAM_PER_WORKER, with_worker_transform, worker_options
from hopbench.backends.native.adapter import Native
from hopsampler.errors import InputError
from hopsampler.graph.graph import Graph
from hopsampler.options import PROCESS_START_METHODS
from hopsampler.sampling.batch import Batch
from hopsampler.sampling.protocol import Sampler
from hopsampler.sampling.seeds import Links
from hopsampler.sampling.spec import Spec


@dataclass(frozen=True)
class _SampleOnCollate:
    """The collate function. A row of the dataset is one node, or the two endpoints of one link."""

    sampler: Sampler
    seed_type: Any  # the seeds' node type or edge type, if they have one

    def __call__(self, rows: list[tuple[Any, ...]]) -> Batch:
        import torch

        columns = [torch.stack(column) for column in zip(*rows, strict=True)]
        seeds: Any
        if len(columns) == 2:
            seeds = Links(columns[0], columns[1], edge_type=self.seed_type)
        elif self.seed_type:
            seeds = {self.seed_type: columns[0]}
        else:
            seeds = columns[0]
        return self.sampler.sample(seeds, key=int(torch.randint(2**62, ())))


def _type_and_columns(seeds: Any) -> tuple[Any, list[Any]]:
    """The seeds' type, if they have one, and the columns of the dataset."""
    if isinstance(seeds, Links):
        if seeds.label is None:
            return seeds.edge_type, [seeds.src, seeds.dst]
    elif not isinstance(seeds, dict):
        return None, [seeds]
    elif len(seeds) <= 1:
        ((node_type, ids),) = seeds.items()
        return node_type, [ids]
    raise InputError("torch-loader takes seeds of one type, with no labels: use another backend")


class TorchLoader(Native):
    start_methods = PROCESS_START_METHODS
    abilities = ("weighted", "links", "triplet", "binary", "exclude", "whole", "attributes")
    placements = ("cpu",)
    partitions = Backend.partitions
    unpromised: ClassVar = {"worker-counts": STREAM_PER_WORKER}

    def loader(self, graph: Graph, spec: Spec, seeds: Any, setup: Setup, seed_time: Any = None) -> Feed:
        import torch
        from torch.utils.data import DataLoader, TensorDataset

        seed_type, columns = _type_and_columns(seeds)
        # A tensor goes in as it is, even if it is a view, as it would in a user's program.
        tensors = [column if torch.is_tensor(column) else torch.tensor(np.asarray(column)) for column in columns]
        dataset = TensorDataset(*tensors)
        collate = _SampleOnCollate(self.sampler(graph, spec, setup.threads), seed_type)
        torch.manual_seed(setup.seed)
        loader = DataLoader(dataset, setup.batch_size, collate_fn=collate, **worker_options(setup, None))
        loaders = [with_worker_transform(loader, setup)]  # torch stops the workers when the loader is dropped
        return Feed(lambda: loaders[0], close=loaders.clear)
