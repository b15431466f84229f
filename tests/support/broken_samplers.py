"""A correct sampler in NumPy, and subclasses that each break one thing in it."""

import ctypes
from dataclasses import replace

import numpy as np
import torch

import hopbench as hb


class Sound(hb.Backend):
    def sampler(self, graph, spec, threads=1):
        self.threads = threads
        return _Sampler(self, graph, spec)

    def endpoints(self, graph, edge_type):
        return graph.edges(edge_type)

    def accept(self, ids, count):
        if len(ids) and not 0 <= ids.min() <= ids.max() < count:
            raise ValueError("a seed is out of range")
        return ids

    def stream(self, key, hop, relation):
        return np.random.default_rng([key, hop, relation])

    def below(self, random, bound, rows):
        return random.integers(bound, size=rows)

    def with_replacement(self, random, degree, fanout, rows):
        return self.below(random, degree, rows * fanout).reshape(rows, fanout)

    def without_replacement(self, random, degree, fanout, rows, reach=1):
        """Floyd's method, or a shuffle where that would be slow."""
        if fanout > 300:
            return np.stack([random.permutation(degree)[:fanout] for _ in range(rows)])
        chosen = np.empty((rows, fanout), np.int64)
        for draw, last in enumerate(range(degree - fanout, degree)):
            pick = self.below(random, last + reach, rows)
            chosen[:, draw] = np.where((chosen[:, :draw] == pick[:, None]).any(axis=1), last, pick)
        return chosen

    def positions(self, random, degree, fanout, rows, replace):
        if fanout < 0 or not degree or (degree <= fanout and not replace):
            return np.tile(np.arange(degree), (rows, 1))
        return (self.with_replacement if replace else self.without_replacement)(random, degree, fanout, rows)

    def finish(self, batch, graph):
        return batch


class _Sampler:
    """Samples hop by hop. Every step that a subclass of `Sound` may break is a method of `backend`."""

    def __init__(self, backend, graph, spec):
        self.backend = backend
        self.graph = graph
        self.spec = spec
        self.sources = {}
        self.csc = {}
        for edge_type in graph.edge_types:
            src, dst = backend.endpoints(graph, edge_type)
            edge_ids = np.argsort(dst, kind="stable")
            row_starts = np.searchsorted(dst[edge_ids], np.arange(graph.schema.num_nodes[edge_type[2]] + 1))
            self.sources[edge_type] = src
            self.csc[edge_type] = (row_starts, edge_ids)

    def draw(self, edge_type, random, fanout, frontier):
        """Return each drawn edge's destination, as a position in `frontier`, and its id."""
        row_starts, edge_ids = self.csc[edge_type]
        degrees = row_starts[frontier + 1] - row_starts[frontier]
        cols, drawn_ids = [frontier[:0]], [frontier[:0]]
        for degree in np.unique(degrees):
            with_degree = np.flatnonzero(degrees == degree)
            positions = self.backend.positions(random, degree, fanout, len(with_degree), self.spec.replace)
            cols.append(np.repeat(with_degree, positions.shape[1]))
            drawn_ids.append(edge_ids[row_starts[frontier[with_degree], None] + positions].ravel())
        return np.concatenate(cols), np.concatenate(drawn_ids)

    def add_sources(self, nodes, node_type, sources):
        """Append the new ones among `sources` to `nodes`, and return the position of each source there."""
        known = nodes[node_type]
        positions = np.full(self.graph.schema.num_nodes[node_type], -1)
        positions[known] = np.arange(len(known))
        new = np.flatnonzero((np.bincount(sources, minlength=len(positions)) > 0) & (positions < 0))
        positions[new] = len(known) + np.arange(len(new))
        nodes[node_type] = np.concatenate([known, new])
        return positions[sources]

    def sample(self, seeds, key=0):
        schema = self.graph.schema
        seeds_by_type = seeds if self.graph.typed else {"node": seeds}
        nodes = {
            node_type: self.backend.accept(np.array(seeds_by_type.get(node_type, []), np.int64), count)
            for node_type, count in schema.num_nodes.items()
        }
        hop_ends = {node_type: [0, len(ids)] for node_type, ids in nodes.items()}
        edges = {edge_type: [] for edge_type in self.csc}  # for each hop, an array with the rows: row, col, edge
        for hop in range(self.spec.num_hops):
            for relation, (edge_type, fanouts) in enumerate(self.spec.fanouts_by_type(schema).items()):
                src_type, _, dst_type = edge_type
                start = hop_ends[dst_type][-2] if self.spec.frontier == "new" else 0
                frontier = nodes[dst_type][start : hop_ends[dst_type][-1]]
                cols, edge_ids = self.draw(edge_type, self.backend.stream(key, hop, relation), fanouts[hop], frontier)
                rows = self.add_sources(nodes, src_type, self.sources[edge_type][edge_ids])
                edges[edge_type].append(np.stack([rows, start + cols, edge_ids]))
            for node_type, ids in nodes.items():
                hop_ends[node_type].append(len(ids))
        return self.backend.finish(self.to_batch(nodes, hop_ends, edges, key), self.graph)

    def to_batch(self, nodes, hop_ends, edges, key):
        def edge_field(index):
            return {edge_type: torch.tensor(np.hstack(hops)[index]) for edge_type, hops in edges.items()}

        features = {node_type: self.graph.features(node_type) for node_type in nodes if self.spec.features}
        fields = {
            "node": {node_type: torch.tensor(ids) for node_type, ids in nodes.items()},
            "row": edge_field(0),
            "col": edge_field(1),
            "edge": edge_field(2),
            "x": {node_type: torch.tensor(x[nodes[node_type]]) for node_type, x in features.items() if x is not None},
            "num_sampled_nodes": {node_type: np.diff(ends).tolist() for node_type, ends in hop_ends.items()},
            "num_sampled_edges": {edge_type: [hop.shape[1] for hop in hops] for edge_type, hops in edges.items()},
        }
        if self.graph.typed:
            return hb.Batch(**{name: by_type or None for name, by_type in fields.items()}, key=key)
        return hb.Batch(**{name: next(iter(by_type.values()), None) for name, by_type in fields.items()}, key=key)


# Structure


class SwappedDirection(Sound):
    def endpoints(self, graph, edge_type):
        src, dst = graph.edges(edge_type)
        return (dst, src) if edge_type[0] == edge_type[2] else (src, dst)


class ShiftedEdgeIds(Sound):
    def finish(self, batch, graph):
        return replace(batch, edge=(batch.edge + 1) % graph.num_edges)


class HiddenReplacement(Sound):
    without_replacement = Sound.with_replacement


class CapsReplacement(Sound):
    def positions(self, random, degree, fanout, rows, replace):
        return super().positions(random, degree, min(fanout, degree), rows, replace)


class CapsAllNeighbors(Sound):
    def positions(self, random, degree, fanout, rows, replace):
        return super().positions(random, degree, 10 if fanout < 0 else fanout, rows, replace and fanout >= 0)


class ZeroMeansAll(Sound):
    def positions(self, random, degree, fanout, rows, replace):
        return super().positions(random, degree, fanout or -1, rows, replace)


class MergesParallelEdges(Sound):
    def endpoints(self, graph, edge_type):
        src, dst = graph.edges(edge_type)
        first = np.unique(np.stack([src, dst]), axis=1, return_index=True)[1]
        return src, np.where(np.isin(np.arange(len(dst)), first), dst, graph.num_nodes)


class DrawsFromEmptyRows(Sound):
    def positions(self, random, degree, fanout, rows, replace):
        return super().positions(random, degree, fanout, rows, replace) if degree else np.full((rows, 1), -1)


class FloatsWhenEmpty(Sound):
    def finish(self, batch, graph):
        return batch if len(batch.row) else replace(batch, row=torch.tensor([]))


class MergesRepeatedSeeds(Sound):
    def accept(self, ids, count):
        return ids[np.sort(np.unique(ids, return_index=True)[1])]


class DropsEmptyTypes(Sound):
    def finish(self, batch, graph):
        return replace(batch, row={edge_type: row for edge_type, row in batch.row.items() if len(row)})


class OneFanoutForAllTypes(Sound):
    def sampler(self, graph, spec, threads=1):
        return super().sampler(graph, replace(spec, fanouts=[1] * (spec.num_hops - 1) + [0]), threads)


class RolledFeatures(Sound):
    def finish(self, batch, graph):
        return replace(batch, x=batch.x.roll(1, 0))


class RacesOnThreads(Sound):
    def finish(self, batch, graph):
        return replace(batch, col=batch.col.flip(0)) if self.threads > 1 else batch


class ReadsInt32AsInt64(Sound):
    """Takes the seeds' memory for int64 whatever their dtype, as a kernel that is compiled for one id width does."""

    def sampler(self, graph, spec, threads=1):
        self.threads = threads
        return _Int64Sampler(self, graph, spec)


class _Int64Sampler(_Sampler):
    def sample(self, seeds, key=0):
        if isinstance(seeds, np.ndarray):
            memory = seeds.tobytes().ljust(8 * len(seeds), b"\0")
            seeds = np.frombuffer(memory, np.int64) % self.graph.num_nodes
        return super().sample(seeds, key)


class _BrokenLoader(Sound):
    def loader(self, graph, spec, seeds, setup):
        feed = super().loader(graph, spec, seeds, setup)
        return replace(feed, epoch=lambda: self.epoch(feed))


class DropsLastBatch(_BrokenLoader):
    def epoch(self, feed):
        return list(feed.epoch())[:-1]


class ReversesBatches(_BrokenLoader):
    def epoch(self, feed):
        return list(feed.epoch())[::-1]


class ReusesItsBuffer(_BrokenLoader):
    def epoch(self, feed):
        previous = None
        for batch in feed.epoch():
            if previous:
                previous.node.zero_()
            previous = batch
            yield batch


# Distribution


class FloydOffByOne(Sound):
    def without_replacement(self, random, degree, fanout, rows):
        return super().without_replacement(random, degree, fanout, rows, reach=0)


class FirstK(Sound):
    def without_replacement(self, random, degree, fanout, rows):
        return np.tile(np.arange(fanout), (rows, 1))


class ModuloBias(Sound):
    def below(self, random, bound, rows):
        return random.integers(2**16 if bound <= 2**16 else 2**32, size=rows) % bound


class FewBits(Sound):
    """Even over the row, but most neighbors of a hub can never be drawn."""

    def below(self, random, bound, rows):
        return random.integers(2**15, size=rows) * bound >> 15


class RoundsToNearest(Sound):
    def below(self, random, bound, rows):
        return np.rint(random.random(rows) * (bound - 1)).astype(np.int64)


class Window(Sound):
    """Each neighbor is drawn equally often, but most subsets are never drawn."""

    def without_replacement(self, random, degree, fanout, rows):
        return (self.below(random, degree, rows)[:, None] + np.arange(fanout)) % degree

    with_replacement = without_replacement


class SlightBias(Sound):
    """The bias that the docs say is detected on small rows: 1.5 points on one neighbor's share."""

    def below(self, random, bound, rows):
        bias = 0.03 if bound == 2 else 0
        return np.where(random.random(rows) < bias, 0, super().below(random, bound, rows))


class SlightHubBias(Sound):
    """The bias that the docs say is detected on hubs: 1 point on the first half's share."""

    def below(self, random, bound, rows):
        return super().below(random, bound, rows) // np.where(random.random(rows) < 0.02, 2, 1)


# Streams and repeatability


class SeedsShareAStream(Sound):
    def below(self, random, bound, rows):
        return np.repeat(super().below(random, bound, -(-rows // 2)), 2)[:rows]


class HopsShareAStream(Sound):
    def stream(self, key, hop, relation):
        return super().stream(key, 0, relation)


class TypesShareAStream(Sound):
    def stream(self, key, hop, relation):
        return super().stream(key, hop, 0)


class IgnoresTheKey(Sound):
    def stream(self, key, hop, relation):
        return super().stream(0, hop, relation)


class StuckUnderOneRule(Sound):
    def sampler(self, graph, spec, threads=1):
        self.stuck = spec.frontier == "all"
        return super().sampler(graph, spec, threads)

    def stream(self, key, hop, relation):
        return super().stream(0 if self.stuck else key, hop, relation)


class KeyPlusRow(Sound):
    """Row r of batch k has the stream of row r + 1 of batch k - 1."""

    def stream(self, key, hop, relation):
        return np.random.Generator(np.random.PCG64(0).advance(key))

    def below(self, random, bound, rows):
        return (random.random(rows) * bound).astype(np.int64)


class WorkersShareAStream(Sound):
    """Each worker gets a copy of one generator."""

    def sampler(self, graph, spec, threads=1):
        self.random = np.random.default_rng(0)
        return super().sampler(graph, spec, threads)

    def stream(self, key, hop, relation):
        return self.random


class ReplaysEpochs(_BrokenLoader):
    def epoch(self, feed):
        feed.reseed()
        return feed.epoch()


class Unseeded(Sound):
    def stream(self, key, hop, relation):
        return np.random.default_rng()


class DependsOnThreads(Sound):
    def stream(self, key, hop, relation):
        return super().stream(key + self.threads, hop, relation)


# Bad ids


class WrapsBadIds(Sound):
    def accept(self, ids, count):
        return ids % count


class SegfaultsOnBadIds(Sound):
    def accept(self, ids, count):
        return ctypes.string_at(0) if len(ids) and ids.max() >= count else super().accept(ids, count)


class Excused(MergesRepeatedSeeds, SegfaultsOnBadIds, DependsOnThreads):
    differences = {"repeated-seeds": "seeds are a set"}  # noqa: RUF012
    unpromised = {"thread-counts": "threads have own streams", "huge-id": "ids are trusted"}  # noqa: RUF012

    def accept(self, ids, count):
        return MergesRepeatedSeeds.accept(self, SegfaultsOnBadIds.accept(self, ids, count), count)


# Weights, time, links and subgraphs. These break the native sampler, by changing what goes in or comes out.


class Altered(hb.Backend):
    abilities = hb.get_backend("native").abilities

    def sampler(self, graph, spec, threads=1):
        return _AlteredSampler(self, graph, spec)

    def graph(self, graph):
        return graph

    def spec(self, spec):
        return spec

    def draw(self, sampler, seeds, key, seed_time):
        return sampler.sample(seeds, key, seed_time)


class _AlteredSampler:
    def __init__(self, backend, graph, spec):
        self.backend, self.graph, self.spec = backend, graph, spec
        self.native = hb.get_backend("native").sampler(backend.graph(graph), backend.spec(spec))

    def sample(self, seeds, key=0, seed_time=None):
        return self.backend.draw(self.native, seeds, key, seed_time)


def _changed(graph, field, change):
    arrays = graph.contents.arrays
    return graph.with_arrays({name: change(array) for name, array in arrays.items() if name.startswith(f"{field}/")})


class DrawsZeroWeights(Altered):
    def graph(self, graph):
        return _changed(graph, "weight", lambda weights: weights + 1e-12)


class DropsLightEdges(Altered):
    def graph(self, graph):
        return _changed(graph, "weight", lambda weights: weights * (weights > 1))


class FlattensWeights(Altered):
    def graph(self, graph):
        return _changed(graph, "weight", lambda weights: weights**0.8)


class IgnoresWeights(Altered):
    def spec(self, spec):
        return replace(spec, weighted=False)


class LeaksTheFuture(Altered):
    def graph(self, graph):
        return _changed(graph, "time", lambda times: times - 1)


class LeaksAtLaterHops(Altered):
    """Applies the time limit only to the seeds' in-edges."""

    def draw(self, sampler, seeds, key, seed_time):
        graph = sampler.graph
        later = graph.with_attributes(time=np.where(np.isin(graph.edges()[1], seeds), graph.times(), -1))
        return hb.NeighborSampler(later, **vars(sampler.spec)).sample(seeds, key, seed_time)


class DropsTies(Altered):
    def spec(self, spec):
        return replace(spec, strict_time=True)


class IgnoresTheWindow(Altered):
    def spec(self, spec):
        return replace(spec, window=None)


class SwapsTimeRules(Altered):
    def spec(self, spec):
        return replace(spec, temporal="uniform" if spec.temporal == "last" else "last")


class IgnoresNodeTimes(Altered):
    def graph(self, graph):
        return _changed(graph, "node_time", np.zeros_like)


class LeaksTheSeedLink(Altered):
    def spec(self, spec):
        return replace(spec, exclude=None)


class LeaksTheReverse(Altered):
    def spec(self, spec):
        return replace(spec, exclude="self")


class ExcludesAfterDrawing(LeaksTheSeedLink):
    def draw(self, sampler, seeds, key, seed_time):
        batch = sampler.sample(seeds, key)
        kept = (batch.node[batch.row] != seeds.src[0]) | (batch.node[batch.col] != seeds.dst[0])
        edges = {name: getattr(batch, name)[kept] for name in ("row", "col", "edge")}
        return replace(batch, **edges, num_sampled_edges=[int(kept.sum())])


class SwapsLinkEnds(Altered):
    def draw(self, sampler, seeds, key, seed_time):
        batch = sampler.sample(seeds, key)
        return replace(batch, link_index=batch.link_index.flip(0))


class OneNegativeOnly(Altered):
    def spec(self, spec):
        return replace(spec, negatives=replace(spec.negatives, amount=1))


class LooseWhenStrict(Altered):
    def spec(self, spec):
        return replace(spec, negatives=replace(spec.negatives, strict=False))


class ReplaysItsDraws(Altered):
    def draw(self, sampler, seeds, key, seed_time):
        return sampler.sample(seeds, 0)


class SharesNodes(Altered):
    def spec(self, spec):
        return replace(spec, disjoint=False)

    def draw(self, sampler, seeds, key, seed_time):
        batch = sampler.sample(seeds, key)
        return replace(batch, batch=torch.arange(len(batch.node)).clamp(max=len(seeds) - 1))


class KeepsOnlyDrawnEdges(Altered):
    def spec(self, spec):
        return replace(spec, subgraph="directional")

    def draw(self, sampler, seeds, key, seed_time):
        batch = sampler.sample(seeds, key)
        return replace(batch, mirrored=torch.zeros(len(batch.edge), dtype=torch.bool))


class CapsBatchSize(Altered):
    def loader(self, graph, spec, seeds, setup):
        return super().loader(graph, spec, seeds, replace(setup, batch_size=min(setup.batch_size, 32)))


class RollsEdgeAttributes(Altered):
    def graph(self, graph):
        return _changed(graph, "edge_attrs", lambda rows: np.roll(rows, 1, axis=0))


class ForgetsNodeOffsets(Altered):
    def draw(self, sampler, seeds, key, seed_time):
        batch = sampler.sample(seeds, key)
        return replace(batch, row=batch.row - batch.ptr[batch.batch[batch.row]])


# Uniform one by one, but not together. Each is right in rows of up to 7 edges and of 1,000 or more.


class _InMediumRows(Sound):
    degrees = range(8, 1000)

    def without_replacement(self, random, degree, fanout, rows):
        if degree not in self.degrees or fanout == 1:
            return super().without_replacement(random, degree, fanout, rows)
        return (self.pattern(random, degree, fanout, rows) + self.below(random, degree, rows)[:, None]) % degree

    def pattern(self, random, degree, fanout, rows):
        """Positions that are then rotated by a random offset, which makes each neighbor equally likely."""
        return super().without_replacement(random, degree, fanout, rows)


class EvenlySpaced(_InMediumRows):
    def pattern(self, random, degree, fanout, rows):
        return np.arange(fanout) * degree // fanout


class RandomStride(_InMediumRows):
    """With a prime degree, even every pair of neighbors is equally likely."""

    degrees = (97,)

    def pattern(self, random, degree, fanout, rows):
        return np.arange(fanout) * (1 + self.below(random, degree - 1, rows))[:, None]


class Stratified(_InMediumRows):
    degrees = range(301, 1000)

    def pattern(self, random, degree, fanout, rows):
        width = degree // fanout
        return np.arange(fanout) * width + self.below(random, width, rows * fanout).reshape(rows, fanout)


class TableOfPatterns(_InMediumRows):
    degrees = range(301, 1000)

    def pattern(self, random, degree, fanout, rows):
        table = super().pattern(np.random.default_rng(0), degree, fanout, 4096)
        return table[self.below(random, len(table), rows)]


class Antithetic(Sound):
    def with_replacement(self, random, degree, fanout, rows):
        draws = super().with_replacement(random, degree, fanout, rows)
        if degree > 7 and fanout > 1:
            draws[:, 1] = degree - 1 - draws[:, 0]
        return draws


# Size


class NodeIdsThroughFloat32(Sound):
    def finish(self, batch, graph):
        return batch if graph.typed else replace(batch, node=batch.node.float().long())


class EdgeIdsThroughFloat32(Sound):
    def finish(self, batch, graph):
        return batch if graph.typed else replace(batch, edge=batch.edge.float().long())


class NarrowLocalIds(Sound):
    def finish(self, batch, graph):
        return batch if graph.typed else replace(batch, row=batch.row % 2**18)


class StreamWrapsAround(Sound):
    def below(self, random, bound, rows):
        return np.resize(super().below(random, bound, min(rows, 50_021)), rows)


class RunsOutOfRandomBits(Sound):
    def below(self, random, bound, rows):
        return super().below(random, bound, rows) * (np.arange(rows) < 2**17)


class HopNumberWrapsAround(Sound):
    def stream(self, key, hop, relation):
        return super().stream(key, hop % 8, relation)


class CapsWideFanouts(Sound):
    def positions(self, random, degree, fanout, rows, replace):
        return super().positions(random, degree, min(fanout, 2**16 - 1), rows, replace)


# Waivers


class KeepsTheFirstEdges(Sound):
    """An algorithm of its own, which is not random."""

    algorithms = ("first-k",)
    waives = {"distribution": "it keeps the first edges", "stream": "it is not random"}  # noqa: RUF012

    def without_replacement(self, random, degree, fanout, rows):
        return np.tile(np.arange(fanout), (rows, 1))


class KeepsTooFewFirstEdges(KeepsTheFirstEdges):
    def without_replacement(self, random, degree, fanout, rows):
        return super().without_replacement(random, degree, fanout - 1, rows)
