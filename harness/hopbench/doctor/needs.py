"""What a loader with workers would need for a graph, worked out from real batches of it."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from hopbench.graphs.collection import GraphCollection
from hopbench.graphs.graph import Graph
from hopbench.loading.loader import Loader
from hopbench.sampling.batch import each_movable
from hopbench.sampling.native import NeighborSampler
from hopbench.sampling.seeds import dead_end

_BATCHES = 4
# Torch asks each worker for two batches ahead, and a loop holds two while it fetches.
_AHEAD, _HELD = 2, 2
# PyG shares its edge list, and an index of sources and edge ids, all 64 bits wide.
_EDGE_BYTES, _NODE_BYTES = 32, 8


@dataclass(frozen=True)
class Needs:
    workers: int
    batch_bytes: int  # of the largest batch that was drawn
    batch_tensors: int
    graph_bytes: int  # as a framework holds it, with its attributes
    graph_tensors: int

    @property
    def in_flight(self) -> int:
        """How many batches are in shared memory at once."""
        return _AHEAD * self.workers + _HELD if self.workers else 0

    def shared_bytes(self, forked: bool) -> int:
        return self.in_flight * self.batch_bytes + self.graph_bytes * bool(self.workers and not forked)

    def descriptors(self, forked: bool) -> int:
        return self.in_flight * self.batch_tensors + self.graph_tensors * bool(self.workers and not forked)


def loader_needs(graph: Graph, fanouts: Any, batch_size: int, workers: int) -> Needs:
    """Batches are drawn by DGL's frontier rule, which gives the larger ones, for each node type in turn."""
    sizes: list[list[int]] = [[]]
    for loader in _loaders(graph, fanouts, batch_size):
        for batch in islice(loader, _BATCHES):
            sizes.append([])
            each_movable(batch, lambda tensor: sizes[-1].append(tensor.numel() * tensor.element_size()))
    arrays = graph.contents.arrays
    attributes = [own for name, own in arrays.items() if name.startswith(("features", "node_attrs", "edge_attrs"))]
    stored = sum(own.nbytes for own in attributes) + _EDGE_BYTES * graph.num_edges + _NODE_BYTES * graph.num_nodes
    if isinstance(graph, GraphCollection):
        tensors = len(graph) * (len(attributes) + len(graph.edge_types) + len(graph.graph_attrs()))
    else:
        tensors = len(attributes) + 4 * len(graph.edge_types)
    return Needs(workers, max(map(sum, sizes)), max(map(len, sizes)), stored, tensors)


def _loaders(graph: Graph, fanouts: Any, batch_size: int) -> list[Loader]:
    if isinstance(graph, GraphCollection):
        return [Loader(graph, batch_size=batch_size, shuffle=True)]
    sampler, random, loaders = NeighborSampler(graph, fanouts, frontier="all"), np.random.default_rng(0), []
    for name, count in graph.schema.num_nodes.items():
        if not dead_end(graph.schema, name):
            seeds = random.choice(count, min(count, _BATCHES * batch_size), replace=False)
            loaders.append(Loader(sampler, {name: seeds} if graph.typed else seeds, batch_size))
    return loaders
