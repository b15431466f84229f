"""Our sampler behind a plain torch `DataLoader`, as people write one by hand. It shows what is torch's own doing."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hopbench.backends.base import Backend, Feed, Setup
from hopbench.backends.native import Native
from hopbench.backends.peer_sampler import with_worker_step, worker_options
from hopbench.errors import InputError
from hopbench.graphs.graph import Graph
from hopbench.loading.pipeline import PROCESSES
from hopbench.sampling.batch import Batch
from hopbench.sampling.protocol import Sampler
from hopbench.sampling.seeds import Links
from hopbench.sampling.spec import Spec


@dataclass(frozen=True)
class _Sample:
    """The collate function. Its rows are a node each, or a link's two ends."""

    sampler: Sampler
    kind: Any  # the seeds' node type or edge type, if they have one

    def __call__(self, rows: list[tuple[Any, ...]]) -> Batch:
        import torch

        first, *second = (torch.stack(column) for column in zip(*rows, strict=True))
        seeds = Links(first, second[0], edge_type=self.kind) if second else {self.kind: first} if self.kind else first
        return self.sampler.sample(seeds, key=int(torch.randint(2**62, ())))


class TorchLoader(Native):
    start_methods = PROCESSES
    abilities = ("weighted", "links", "triplet", "binary", "exclude", "whole", "attributes")
    placements = ("cpu",)
    partitions = Backend.partitions
    unpromised = {"worker-counts": "each worker has a random stream of its own, as in any torch DataLoader"}  # noqa: RUF012

    def loader(self, graph: Graph, spec: Spec, seeds: Any, setup: Setup, seed_time: Any = None) -> Feed:
        import torch
        from torch.utils.data import DataLoader, TensorDataset

        if isinstance(seeds, Links):
            kind, columns, more = seeds.edge_type, [seeds.src, seeds.dst], seeds.label is not None
        else:
            (kind, ids), *others = seeds.items() if isinstance(seeds, dict) else [(None, seeds)]
            columns, more = [ids], bool(others)
        if more:
            raise InputError("torch-loader takes seeds of one type, with no labels: use another backend")
        # Tensors go in as they are given, views and all.
        data_set = TensorDataset(*(own if torch.is_tensor(own) else torch.tensor(np.asarray(own)) for own in columns))
        collate = _Sample(self.sampler(graph, spec, setup.threads), kind)
        torch.manual_seed(setup.seed)
        loader = DataLoader(data_set, setup.batch_size, collate_fn=collate, **worker_options(setup, None))
        loaders = [with_worker_step(loader, setup)]
        return Feed(lambda: loaders[0], close=loaders.clear)
