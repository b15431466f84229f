"""A sound sampler in NumPy, and subclasses that each break one thing in it."""

import ctypes
from dataclasses import replace

import numpy as np
import torch

import hopbench as hb


class Sound(hb.Backend):
    def sampler(self, graph, spec, threads=1):
        self.threads = threads
        return _Sampler(self, graph, spec)

    def ends(self, graph, kind):
        return graph.edges(kind)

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
        """Floyd's method."""
        chosen = np.empty((rows, fanout), np.int64)
        for at, last in enumerate(range(degree - fanout, degree)):
            pick = self.below(random, last + reach, rows)
            chosen[:, at] = np.where((chosen[:, :at] == pick[:, None]).any(axis=1), last, pick)
        return chosen

    def places(self, random, degree, fanout, rows, replace):
        if fanout < 0 or not degree or (degree <= fanout and not replace):
            return np.tile(np.arange(degree), (rows, 1))
        return (self.with_replacement if replace else self.without_replacement)(random, degree, fanout, rows)

    def finish(self, batch, graph):
        return batch


class _Sampler:
    def __init__(self, rules, graph, spec):
        self.rules, self.graph, self.spec, self.rows = rules, graph, spec, {}
        for kind in graph.edge_types:
            src, dst = rules.ends(graph, kind)
            order = np.argsort(dst, kind="stable")
            self.rows[kind] = src, order, np.searchsorted(dst[order], np.arange(graph.schema.num_nodes[kind[2]] + 1))

    def draw(self, kind, random, fanout, nodes):
        _, order, starts = self.rows[kind]
        degrees, cols, ids = starts[nodes + 1] - starts[nodes], [nodes[:0]], [nodes[:0]]
        for degree in np.unique(degrees):
            own = np.flatnonzero(degrees == degree)
            places = self.rules.places(random, degree, fanout, len(own), self.spec.replace)
            cols.append(np.repeat(own, places.shape[1]))
            ids.append(order[starts[nodes[own], None] + places].ravel())
        return np.concatenate(cols), np.concatenate(ids)

    def sample(self, seeds, key=0):
        graph, counts = self.graph, self.graph.schema.num_nodes
        given = seeds if graph.typed else {"node": seeds}
        node = {name: self.rules.accept(np.array(given.get(name, []), np.int64), counts[name]) for name in counts}
        totals, hops = {name: [0, len(ids)] for name, ids in node.items()}, {kind: [] for kind in self.rows}
        for hop in range(self.spec.num_hops):
            for relation, (kind, fanouts) in enumerate(self.spec.fanouts_by_type(graph.schema).items()):
                first = totals[kind[2]][-2] * (self.spec.frontier == "new")
                frontier = node[kind[2]][first : totals[kind[2]][-1]]
                cols, ids = self.draw(kind, self.rules.stream(key, hop, relation), fanouts[hop], frontier)
                sources, known = self.rows[kind][0][ids], node[kind[0]]
                place = np.full(counts[kind[0]], -1)
                place[known] = np.arange(len(known))
                fresh = np.flatnonzero((np.bincount(sources, minlength=len(place)) > 0) & (place < 0))
                place[fresh] = len(known) + np.arange(len(fresh))
                node[kind[0]] = np.concatenate([known, fresh])
                hops[kind].append(np.stack([place[sources], first + cols, ids]))
            for name, ids in node.items():
                totals[name].append(len(ids))
        features = {name: graph.features(name) for name in node if self.spec.features}
        fields = [
            {name: torch.tensor(ids) for name, ids in node.items()},
            *({kind: torch.tensor(np.hstack(own)[at]) for kind, own in hops.items()} for at in range(3)),
            {name: torch.tensor(rows[node[name]]) for name, rows in features.items() if rows is not None},
            {name: np.diff(own).tolist() for name, own in totals.items()},
            {kind: [each.shape[1] for each in own] for kind, own in hops.items()},
        ]
        fields = [(field or None) if graph.typed else next(iter(field.values()), None) for field in fields]
        return self.rules.finish(hb.Batch(*fields, key), graph)


# Structure


class SwappedDirection(Sound):
    def ends(self, graph, kind):
        return graph.edges(kind)[:: -1 if kind[0] == kind[2] else 1]


class ShiftedEdgeIds(Sound):
    def finish(self, batch, graph):
        return replace(batch, edge=(batch.edge + 1) % graph.num_edges)


class HiddenReplacement(Sound):
    without_replacement = Sound.with_replacement


class CapsReplacement(Sound):
    def places(self, random, degree, fanout, rows, replace):
        return super().places(random, degree, min(fanout, degree), rows, replace)


class CapsAllNeighbours(Sound):
    def places(self, random, degree, fanout, rows, replace):
        return super().places(random, degree, 10 if fanout < 0 else fanout, rows, replace and fanout >= 0)


class ZeroMeansAll(Sound):
    def places(self, random, degree, fanout, rows, replace):
        return super().places(random, degree, fanout or -1, rows, replace)


class MergesParallelEdges(Sound):
    def ends(self, graph, kind):
        src, dst = graph.edges(kind)
        first = np.unique(np.stack([src, dst]), axis=1, return_index=True)[1]
        return src, np.where(np.isin(np.arange(len(dst)), first), dst, graph.num_nodes)


class DrawsFromEmptyRows(Sound):
    def places(self, random, degree, fanout, rows, replace):
        return super().places(random, degree, fanout, rows, replace) if degree else np.full((rows, 1), -1)


class FloatsWhenEmpty(Sound):
    def finish(self, batch, graph):
        return batch if len(batch.row) else replace(batch, row=torch.tensor([]))


class MergesRepeatedSeeds(Sound):
    def accept(self, ids, count):
        return ids[np.sort(np.unique(ids, return_index=True)[1])]


class DropsEmptyTypes(Sound):
    def finish(self, batch, graph):
        return replace(batch, row={kind: own for kind, own in batch.row.items() if len(own)})


class OneFanoutForAllTypes(Sound):
    def sampler(self, graph, spec, threads=1):
        return super().sampler(graph, replace(spec, fanouts=[1] * (spec.num_hops - 1) + [0]), threads)


class RolledFeatures(Sound):
    def finish(self, batch, graph):
        return replace(batch, x=batch.x.roll(1, 0))


class RacesOnThreads(Sound):
    def finish(self, batch, graph):
        return replace(batch, col=batch.col.flip(0)) if self.threads > 1 else batch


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
            yield (previous := batch)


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
    """Even over the row, but most neighbours of a hub can never be drawn."""

    def below(self, random, bound, rows):
        return random.integers(2**15, size=rows) * bound >> 15


class RoundsToNearest(Sound):
    def below(self, random, bound, rows):
        return np.rint(random.random(rows) * (bound - 1)).astype(np.int64)


class Window(Sound):
    """Each neighbour has its right share, and most subsets never come."""

    def without_replacement(self, random, degree, fanout, rows):
        return (self.below(random, degree, rows)[:, None] + np.arange(fanout)) % degree

    with_replacement = without_replacement


class SlightBias(Sound):
    """The bias that the docs say is detected on small rows: 1.5 points on one neighbour's share."""

    def below(self, random, bound, rows):
        return np.where(random.random(rows) < 0.03 * (bound == 2), 0, super().below(random, bound, rows))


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
    def __init__(self, rules, graph, spec):
        self.rules, self.graph, self.spec = rules, graph, spec
        self.native = hb.get_backend("native").sampler(rules.graph(graph), rules.spec(spec))

    def sample(self, seeds, key=0, seed_time=None):
        return self.rules.draw(self.native, seeds, key, seed_time)


def _changed(graph, field, change):
    arrays = graph.contents.arrays
    return graph.with_arrays({name: change(own) for name, own in arrays.items() if name.startswith(f"{field}/")})


class DrawsZeroWeights(Altered):
    def graph(self, graph):
        return _changed(graph, "weight", lambda own: own + 1e-12)


class DropsLightEdges(Altered):
    def graph(self, graph):
        return _changed(graph, "weight", lambda own: own * (own > 1))


class FlattensWeights(Altered):
    def graph(self, graph):
        return _changed(graph, "weight", lambda own: own**0.8)


class IgnoresWeights(Altered):
    def spec(self, spec):
        return replace(spec, weighted=False)


class LeaksTheFuture(Altered):
    def graph(self, graph):
        return _changed(graph, "time", lambda own: own - 1)


class LeaksAtLaterHops(Altered):
    """Only the seeds' own edges are held to the time."""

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
        return _changed(graph, "edge_attrs", lambda own: np.roll(own, 1, axis=0))


class ForgetsNodeOffsets(Altered):
    def draw(self, sampler, seeds, key, seed_time):
        batch = sampler.sample(seeds, key)
        return replace(batch, row=batch.row - batch.ptr[batch.batch[batch.row]])
