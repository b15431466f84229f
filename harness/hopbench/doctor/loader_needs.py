"""Estimates the shared memory and file descriptors that a torch loader with workers needs, from real batches."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from hopsampler.graph.graph import Graph, GraphCollection
from hopsampler.loading.loader import Loader
from hopsampler.sampling.batch import Batch, map_tensors
from hopsampler.sampling.neighbor import NeighborSampler
from hopsampler.sampling.seeds import no_neighbors_reason

_BATCHES_PER_SEED_TYPE = 4
# Torch prefetches two batches per worker, and a training loop holds two while it fetches the next.
_PREFETCHED_PER_WORKER = 2
_HELD_BY_CONSUMER = 2
# A framework may share both its edge list and a CSC index (offsets, sources and edge ids), all 64 bits wide.
_BYTES_PER_EDGE = 32
_BYTES_PER_NODE = 8
_TENSORS_PER_EDGE_TYPE = 4


@dataclass(frozen=True)
class LoaderNeeds:
    workers: int
    batch_bytes: int  # of the largest batch that was sampled
    batch_tensors: int
    graph_bytes: int  # as a framework holds the graph, with its features and attributes
    graph_tensors: int

    @property
    def in_flight(self) -> int:
        """How many batches are in shared memory at once."""
        return _PREFETCHED_PER_WORKER * self.workers + _HELD_BY_CONSUMER if self.workers else 0

    def shared_bytes(self, forked: bool) -> int:
        for_graph = self.graph_bytes if self._shares_graph(forked) else 0
        return self.in_flight * self.batch_bytes + for_graph

    def descriptors(self, forked: bool) -> int:
        """Torch uses one file descriptor per shared tensor."""
        for_graph = self.graph_tensors if self._shares_graph(forked) else 0
        return self.in_flight * self.batch_tensors + for_graph

    def _shares_graph(self, forked: bool) -> bool:
        """Forked workers inherit the graph. Others get it through shared memory."""
        return self.workers > 0 and not forked


def loader_needs(graph: Graph, fanouts: Any, batch_size: int, workers: int) -> LoaderNeeds:
    """Samples a few batches per node type, under the frontier rule `all`, which gives the larger batches."""
    batch_sizes = [
        _tensor_sizes(batch)
        for loader in _loaders(graph, fanouts, batch_size)
        for batch in islice(loader, _BATCHES_PER_SEED_TYPE)
    ]
    attributes = [
        array
        for name, array in graph.contents.arrays.items()
        if name.startswith(("features", "node_attrs", "edge_attrs"))
    ]
    structure_bytes = _BYTES_PER_EDGE * graph.num_edges + _BYTES_PER_NODE * graph.num_nodes
    if isinstance(graph, GraphCollection):  # a framework holds separate tensors for every small graph
        graph_tensors = len(graph) * (len(attributes) + len(graph.edge_types) + len(graph.graph_attrs()))
    else:
        graph_tensors = len(attributes) + _TENSORS_PER_EDGE_TYPE * len(graph.edge_types)
    return LoaderNeeds(
        workers=workers,
        batch_bytes=max(map(sum, batch_sizes), default=0),
        batch_tensors=max(map(len, batch_sizes), default=0),
        graph_bytes=structure_bytes + sum(array.nbytes for array in attributes),
        graph_tensors=graph_tensors,
    )


def _tensor_sizes(batch: Batch) -> list[int]:
    """The size in bytes of every tensor in a batch."""
    sizes: list[int] = []
    map_tensors(batch, lambda tensor: sizes.append(tensor.numel() * tensor.element_size()))
    return sizes


def _loaders(graph: Graph, fanouts: Any, batch_size: int) -> list[Loader]:
    """One loader over random seeds for every node type that has neighbors to sample."""
    if isinstance(graph, GraphCollection):
        return [Loader(graph, batch_size=batch_size, shuffle=True)]
    sampler = NeighborSampler(graph, fanouts, frontier="all")
    rng = np.random.default_rng(0)
    loaders = []
    for node_type, count in graph.schema.num_nodes.items():
        if not no_neighbors_reason(graph.schema, node_type):
            seeds = rng.choice(count, min(count, _BATCHES_PER_SEED_TYPE * batch_size), replace=False)
            loaders.append(Loader(sampler, {node_type: seeds} if graph.typed else seeds, batch_size))
    return loaders
