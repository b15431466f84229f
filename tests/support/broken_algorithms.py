"""Correct LABOR and random walks in NumPy, and subclasses that each break one thing in them."""

from itertools import cycle

import numpy as np
import torch

import hopbench as hb
from support.broken_samplers import Sound, _Sampler


class _Streams(hb.Backend):
    """The faults of a random stream, for either algorithm."""

    def key(self, key):
        return key


class SoundLabor(Sound, _Streams):
    algorithms = ("labor", "labor-exact")
    abilities = ()

    def sampler(self, graph, spec, threads=1):
        return _LaborSampler(self, graph, spec)

    def stream(self, key, hop, relation):
        return np.random.default_rng([self.key(key), hop, relation])

    def values(self, random, sources, num_nodes):
        return random.random(num_nodes)[sources]

    def threshold(self, fanout, degrees):
        return fanout / degrees


class _LaborSampler(_Sampler):
    def draw(self, edge_type, random, fanout, frontier):
        cols, edge_ids = super().draw(edge_type, random, -1, frontier)
        if fanout < 0:
            return cols, edge_ids
        num_sources = self.graph.schema.num_nodes[edge_type[0]]
        values = self.backend.values(random, self.sources[edge_type][edge_ids], num_sources)
        if self.spec.exact:
            order = np.lexsort([values, cols])
            kept = order[np.arange(len(order)) - np.searchsorted(cols[order], cols[order]) < fanout]
        else:
            kept = values < self.backend.threshold(fanout, np.bincount(cols)[cols])
        return cols[kept], edge_ids[kept]


class ValuePerEdge(SoundLabor):
    def values(self, random, sources, num_nodes):
        return random.random(len(sources))


class ThinsShortRows(SoundLabor):
    def threshold(self, fanout, degrees):
        return np.minimum(fanout / degrees, 0.9)


class DegreeOffByOne(SoundLabor):
    def threshold(self, fanout, degrees):
        return np.where(degrees <= fanout, 1, fanout / (degrees + 1))


class AdjacentIdsShareAValue(SoundLabor):
    def values(self, random, sources, num_nodes):
        return super().values(random, sources // 2, num_nodes)


class OneValueForAllHops(SoundLabor):
    def stream(self, key, hop, relation):
        return super().stream(key, 0, relation)


class SoundWalks(_Streams):
    algorithms = ("walk",)
    abilities = ("weighted-walks", "node2vec", "metapaths")
    accept = Sound.accept

    def sampler(self, graph, spec, threads=1):
        return _Walker(self, graph, spec)

    def edges(self, graph, edge_type):
        return graph.edges(edge_type)

    def weights(self, weights):
        return weights

    def biases(self, spec):
        return spec.p, spec.q

    def is_near(self, adjacency, previous):
        return adjacency[previous] > 0

    def uniform(self, random, count):
        return random.random(count)

    def step_types(self, edge_types):
        return cycle(edge_types)


class _Walker:
    """On dense matrices of weights."""

    def __init__(self, backend, graph, spec):
        self.backend, self.graph, self.spec = backend, graph, spec
        self.matrices = {}
        for edge_type in spec.edge_types(graph.schema):
            matrix = self.matrices[edge_type] = np.zeros(
                [graph.schema.num_nodes[name] for name in edge_type[::2]], "f4"
            )
            weights = backend.weights(graph.weights(edge_type)) if spec.weighted else 1
            np.add.at(matrix, tuple(backend.edges(graph, edge_type)), weights)

    def sample(self, seeds, key=0):
        backend, step_types = self.backend, self.spec.edge_types(self.graph.schema)
        starts = np.asarray(seeds[step_types[0][0]] if isinstance(seeds, dict) else seeds)
        walks = np.full((len(starts), 1 + self.spec.length), -1)
        walks[:, 0] = backend.accept(starts, len(self.matrices[step_types[0]]))
        random, (p, q) = np.random.default_rng(backend.key(key)), backend.biases(self.spec)
        for step, edge_type in zip(range(self.spec.length), backend.step_types(step_types), strict=False):
            matrix, alive = self.matrices[edge_type], np.flatnonzero(walks[:, step] >= 0)
            chances = matrix[walks[alive, step]]
            if step and self.spec.is_biased:
                previous = walks[alive, step - 1]
                divisors = np.where(backend.is_near(matrix, previous), 1.0, q)
                divisors[np.arange(len(alive)), previous] = p
                chances = chances / divisors
            totals = chances.cumsum(axis=1, dtype=float)
            chosen = (totals <= backend.uniform(random, len(alive))[:, None] * totals[:, -1:]).sum(axis=1)
            walks[alive, step + 1] = np.where(totals[:, -1] > 0, chosen, -1)
        return hb.WalkBatch(torch.from_numpy(walks))


class WalksBackwards(SoundWalks):
    def edges(self, graph, edge_type):
        return graph.edges(edge_type)[:: 1 if graph.typed else -1]


class FavorsLowIds(SoundWalks):
    def uniform(self, random, count):
        return random.random(count) ** 1.15


class FlattensWalkWeights(SoundWalks):
    def weights(self, weights):
        return weights**0.7


class WalksOnZeroWeights(SoundWalks):
    def weights(self, weights):
        return weights + 1e-9


class SwapsPAndQ(SoundWalks):
    def biases(self, spec):
        return spec.q, spec.p


class NearByInEdges(SoundWalks):
    def is_near(self, adjacency, previous):
        return adjacency.T[previous] > 0


class NeverRepeatsTheMetapath(SoundWalks):
    def step_types(self, edge_types):
        return edge_types


class WalksShareAStream(SoundWalks):
    def uniform(self, random, count):
        return np.resize(random.random(1_024), count)


class _Unseeded:
    def key(self, key):
        return np.random.default_rng().integers(2**32)


class _CountsItsOwnBatches:
    """Each worker gets a copy of the counter."""

    count = 0

    def key(self, key):
        self.count += 1
        return self.count


class _WrapsBadIds:
    def accept(self, ids, count):
        return ids % count


class UnseededLabor(_Unseeded, SoundLabor): ...


class UnseededWalks(_Unseeded, SoundWalks): ...


class LaborWorkersShareAStream(_CountsItsOwnBatches, SoundLabor): ...


class WalkWorkersShareAStream(_CountsItsOwnBatches, SoundWalks): ...


class LaborWrapsBadIds(_WrapsBadIds, SoundLabor): ...


class WalksWrapBadIds(_WrapsBadIds, SoundWalks): ...
